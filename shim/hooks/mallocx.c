/* jemalloc's own interface, and C23's sized frees. Programs probe for these by name, so each hook
 * is visible only if a library behind the shim defines it. */
#include "hooks/hooks.h"

#include "hooks/heap.h"
#include "hooks/next.h"

#define OPTIONAL_FUNCTIONS(X)                                               \
    X(void *, mallocx, (size_t size, int flags))                            \
    X(void *, rallocx, (void *old, size_t size, int flags))                 \
    X(size_t, xallocx, (void *block, size_t size, size_t extra, int flags)) \
    X(void, dallocx, (void *block, int flags))                              \
    X(void, sdallocx, (void *block, size_t size, int flags))                \
    X(void, free_sized, (void *block, size_t size))                         \
    X(void, free_aligned_sized, (void *block, size_t alignment, size_t size))

#define DECLARE(result, name, parameters) \
    EXPORT result name parameters;        \
    static __typeof__(name) *next_##name;
OPTIONAL_FUNCTIONS(DECLARE)

void mallocx_find(void) {
#define FIND(result, name, parameters) next_##name = next_or_hide(#name);
    OPTIONAL_FUNCTIONS(FIND)
}

#define REAL(name) (next_find(), next_##name)

void *mallocx(size_t size, int flags) {
    return heap_acquired(REAL(mallocx)(size, flags), size, CALL_MALLOCX, HOOK_FRAME);
}

void *rallocx(void *old, size_t size, int flags) {
    HeapMove move = record_heap_move(old, size);
    void *block = REAL(rallocx)(old, size, flags);
    if (!block) record_heap_undo(&move);
    return heap_acquired_as_is(block, size, CALL_MALLOCX, HOOK_FRAME);
}

size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t usable = REAL(xallocx)(block, size, extra, flags);
    if (usable < size) return usable;
    heap_releasing(block);
    size_t granted = usable - size < extra ? usable : size + extra;
    heap_acquired_as_is(block, granted, CALL_MALLOCX, HOOK_FRAME);
    return usable;
}

void dallocx(void *block, int flags) {
    heap_releasing(block);
    REAL(dallocx)(block, flags);
}

void sdallocx(void *block, size_t size, int flags) {
    heap_releasing(block);
    REAL(sdallocx)(block, size, flags);
}

void free_sized(void *block, size_t size) {
    (void)size;
    free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    free(block);
}
