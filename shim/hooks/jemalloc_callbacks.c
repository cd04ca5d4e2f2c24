/* jemalloc 5.2 and 5.3 can call a function for each block. While they do, every copy of a fast path
 * fails, and leads to an inner function (built_in.h). */
#include "hooks/built_in.h"

#include "hooks/heap.h"

/* Which function was called. The later numbers differ from one release to the next. */
enum { BY_MALLOC, BY_POSIX_MEMALIGN, BY_ALIGNED_ALLOC, BY_CALLOC, BY_MEMALIGN };

/* An entry records its own call. */
static bool is_unseen(void) { return !local.built_in_frame || local.built_in_kind == ENTRY_INNER; }

static size_t size_asked(int function, const uintptr_t *arguments) {
    switch (function) {
    case BY_POSIX_MEMALIGN: return arguments[2];
    case BY_ALIGNED_ALLOC:
    case BY_MEMALIGN: return arguments[1];
    case BY_CALLOC: return arguments[0] * arguments[1];
    /* A call that resizes has NULL or an address first, and jemalloc's lie far above any size. */
    default:
        return function == BY_MALLOC || arguments[0] - 1 < UINT64_C(1) << 38 ? arguments[0]
                                                                             : arguments[1];
    }
}

static void on_making(void *extra, int function, void *block, uintptr_t result,
                      const uintptr_t *arguments) {
    (void)extra, (void)result;
    if (is_unseen())
        heap_acquired_as_is(block, size_asked(function, arguments), CALL_BUILT_IN,
                            local.built_in_frame ?: HOOK_FRAME);
    KEEP_FRAME();
}

static void on_freeing(void *extra, int function, void *block) {
    (void)extra, (void)function;
    if (is_unseen()) heap_releasing(block);
}

static void on_resizing_in_place(void *extra, int function, void *block, size_t old_room,
                                 size_t room, uintptr_t result, const uintptr_t *arguments) {
    (void)extra, (void)function, (void)old_room, (void)result;
    if (!is_unseen()) return;
    size_t size = arguments[1] < room ? arguments[1] : room;
    record_heap_move(block, size);
    heap_acquired_as_is(block, size, CALL_BUILT_IN, local.built_in_frame ?: HOOK_FRAME);
    KEEP_FRAME();
}

bool jemalloc_install_callbacks(BuiltIn *allocator) {
    void *callbacks[] = {on_making, on_freeing, on_resizing_in_place, NULL};
    size_t size = sizeof allocator->callbacks_handle;
    return !(int)allocator
                ->control((long)"experimental.hooks.install", (long)&allocator->callbacks_handle,
                          (long)&size, (long)callbacks, sizeof callbacks, 0)
                .first;
}

void jemalloc_remove_callbacks(BuiltIn *allocator) {
    allocator->control((long)"experimental.hooks.remove", 0, 0, (long)&allocator->callbacks_handle,
                       sizeof allocator->callbacks_handle, 0);
}
