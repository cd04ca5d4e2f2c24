#include "heap/allocators/allocators.h"

#include "base/format.h"

// clang-format off
#define ALLOCATORS(X) \
    X(glibc)          \
    X(jemalloc)       \
    X(mimalloc)       \
    X(tcmalloc)
// clang-format on

#define DECLARE(name) extern const Allocator name##_allocator;
#define ROW(name) &name##_allocator,

ALLOCATORS(DECLARE)
const Allocator *const allocators[] = {ALLOCATORS(ROW) NULL};

const Allocator *allocator_of_library(const char *path) {
    for (const Allocator *const *each = allocators; *each; each++)
        if ((*each)->library && g_str_has_prefix(base_name(path), (*each)->library)) return *each;
    return NULL;
}
