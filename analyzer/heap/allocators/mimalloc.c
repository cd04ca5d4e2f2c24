#include "heap/allocators/allocator.h"

static bool is_its_function(const char *name) { return g_str_equal(name, "mi_malloc"); }

const Allocator mimalloc_allocator = {"mimalloc", "libmimalloc", is_its_function};
