#include "heap/allocators/allocator.h"

static bool is_its_function(const char *name) { return g_str_equal(name, "tc_malloc"); }

const Allocator tcmalloc_allocator = {"tcmalloc", "libtcmalloc", is_its_function};
