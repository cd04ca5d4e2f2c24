#include "heap/allocators/allocator.h"

#include <string.h>

/* Its users choose a prefix, such as _rjem_ or je_arrow_. */
static bool is_its_function(const char *name) {
    return g_str_has_suffix(name, "_mallocx") && (strstr(name, "je_") || strstr(name, "jem_"));
}

const Allocator jemalloc_allocator = {"jemalloc", "libjemalloc", is_its_function};
