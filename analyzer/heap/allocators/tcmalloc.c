#include "heap/allocators/allocator.h"

const Allocator tcmalloc_allocator = {"tcmalloc", "libtcmalloc", "TCMALLOC_"};
