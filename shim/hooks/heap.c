/* The malloc family. */
#include "hooks/heap.h"

#include "hooks/hooks.h"
#include "hooks/next.h"
#include "record/heap.h"

#include <errno.h>
#include <string.h>

void heap_scrub(char *block, size_t from, size_t to) {
    enum { PIECE = 4096 };
    static const char zeros[PIECE];
    /* Reading first leaves untouched pages without memory behind them. */
    for (size_t size; from < to; from += size) {
        size = PIECE - (uintptr_t)(block + from) % PIECE;
        if (size > to - from) size = to - from;
        if (memcmp(block + from, zeros, size) != 0) memset(block + from, 0, size);
    }
}

/* malloc and free only choose where to jump. A call that is not sampled costs no stack frame. */

static SLOW_PATH void *malloc_recorded(size_t size) {
    void *block = heap_scrubbed(NEXT(malloc)(size), 0, size);
    heap_acquire(block, size, CALL_MALLOC, HOOK_FRAME);
    return block;
}

EXPORT void *malloc(size_t size) {
    return sample_skips_acquire(size) || wake_flag_is_quiet() ? next.malloc(size)
                                                              : malloc_recorded(size);
}

static SLOW_PATH void free_recorded(void *block, const void *caller) {
    if (!block) return;
    if (UNLIKELY(code_holds(&loader_code, caller))) modules_loader_freed(block);
    heap_release(block);
    NEXT(free)(block);
}

EXPORT void free(void *block) {
    if (sample_skips_release(block) || wake_flag_is_quiet())
        next.free(block);
    else
        free_recorded(block, __builtin_return_address(0));
}

EXPORT void *calloc(size_t count, size_t size) {
    if (UNLIKELY(code_holds(&loader_code, __builtin_return_address(0))))
        built_in_follow_loader(size);
    if (sample_skips_acquire(count * size) || wake_flag_is_quiet()) return next.calloc(count, size);
    void *block = NEXT(calloc)(count, size);
    record_heap_acquire(block, count * size, CALL_CALLOC, HOOK_FRAME);
    return block;
}

INLINE void *resize(void *old, size_t size, void *frame) {
    /* `seep attach` may turn holders on during this call. */
    size_t had = !old ? 0 : UNLIKELY(config.holders) ? malloc_usable_size(old) : size;
    HeapMove move = record_heap_move(old, size);
    void *block = NEXT(realloc)(old, size);
    if (!block && size) record_heap_undo(&move);
    if (!sample_skips_acquire(size))
        record_heap_acquire(heap_scrubbed(block, had, size), size, CALL_REALLOC, frame);
    return block;
}

EXPORT void *realloc(void *block, size_t size) {
    return wake_flag_is_quiet() ? next.realloc(block, size) : resize(block, size, HOOK_FRAME);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    if (!__builtin_mul_overflow(count, size, &size)) {
        /* Like libc's, this must reach a realloc that the program defines for itself. */
        void *(*volatile first)(void *, size_t) = realloc;
        return first(block, size);
    }
    errno = ENOMEM;
    return NULL;
}

/* libstdc++ rounds the size of an aligned `new` up. The trace has what was asked for. */
static size_t requested(size_t size, size_t alignment) {
    Thread *thread = local.thread;
    if (!thread) return size;
    size_t asked = thread->aligned_request;
    thread->aligned_request = 0;
    return asked && size - asked < alignment ? asked : size;
}

INLINE void *aligned(void *block, size_t size, enum trace_call call, void *frame) {
    return local.thread && local.thread->in_driver ? block
                                                   : heap_acquired(block, size, call, frame);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return aligned(NEXT(memalign)(alignment, size), size, CALL_MEMALIGN, HOOK_FRAME);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    void *block = NEXT(aligned_alloc)(alignment, size);
    return aligned(block, requested(size, alignment), CALL_ALIGNED_ALLOC, HOOK_FRAME);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = NEXT(posix_memalign)(block, alignment, size);
    if (!error) aligned(*block, requested(size, alignment), CALL_POSIX_MEMALIGN, HOOK_FRAME);
    return error;
}

EXPORT void *valloc(size_t size) {
    return heap_acquired(NEXT(valloc)(size), size, CALL_VALLOC, HOOK_FRAME);
}

EXPORT void *pvalloc(size_t size) {
    /* jemalloc has no pvalloc, and could not free a block from libc's. */
    size_t page = sys_page_size(), pages = size > -page ? size : sys_whole_pages(size);
    void *block =
        NEXT(pvalloc) && next.allocator.size ? next.memalign(page, pages) : next.pvalloc(size);
    return heap_acquired(block, size, CALL_PVALLOC, HOOK_FRAME);
}
