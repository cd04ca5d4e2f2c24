#include "heap/allocators/allocator.h"

const Allocator mimalloc_allocator = {"mimalloc", "libmimalloc", "mimalloc: "};
