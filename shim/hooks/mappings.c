/* The mmap domain: anonymous memory that the program maps for itself. The analyzer keeps the
 * ranges; these hooks only say what happened, with releases stamped before the real call. */
#include "base/clock.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "hooks/shared_memory.h"
#include "record/failure.h"
#include "record/footprint.h"
#include "record/record.h"
#include "site/fibers.h"
#include "site/python.h"
#include "trace/thread.h"

#include <errno.h>
#include <stdarg.h>

static bool is_in_driver(void) { return local.thread && local.thread->in_driver; }

static enum trace_call kind_of_mapping(const void *caller, size_t length, int flags) {
    if (is_in_driver()) return CALL_DRIVER_BACKING;
    if (python_holds_code(caller) && flags & MAP_PRIVATE &&
        (length == 256 << 10 || length == 1 << 20))
        return pymalloc_has_arenas = true, CALL_PYTHON_ARENA;
    return flags & MAP_NORESERVE ? CALL_MMAP_NORESERVE : CALL_MMAP;
}

static void record_own_or_pymallocs(enum trace_op op, uint64_t ticks, const void *start,
                                    size_t length, enum trace_call kind, void *frame) {
    Thread *thread = local.thread;
    bool is_hidden = thread && thread->in_pymalloc && thread->state == THREAD_PAUSED;
    if (is_hidden) thread_resume(thread);
    record_range(op, ticks, start, length, is_hidden ? CALL_PYTHON_SMALL_ARENA : kind, frame);
    if (is_hidden) thread_pause();
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset) {
    if (flags & MAP_FIXED) fibers_remove(address, length);
    void *start = NEXT(mmap)(address, length, protection, flags, file, offset);
    if (start == MAP_FAILED) {
        /* Programs try for huge pages, of which there are mostly none, and then do without. */
        if (errno == ENOMEM && flags & MAP_ANONYMOUS && !(flags & MAP_HUGETLB) &&
            protection & PROT_WRITE && !FROM_ALLOCATOR())
            record_host_failure(DOMAIN_MMAP, length, HOOK_FRAME);
    } else if (FROM_ALLOCATOR()) {
        footprint_mapped(start, length);
    } else if (!(flags & MAP_ANONYMOUS)) {
        if (!shared_memory_mapped(start, length, flags, file, HOOK_FRAME) && flags & MAP_FIXED)
            record_range(OP_UNMAP, 0, start, length, CALL_OTHER, NULL);
    } else if (protection == PROT_NONE) {
        record_range(OP_RESERVE, 0, start, length, CALL_OTHER, NULL);
    } else {
        enum trace_call kind = kind_of_mapping(__builtin_return_address(0), length, flags);
        if (protection & PROT_READ && kind != CALL_PYTHON_ARENA) fibers_add(start, length);
        record_own_or_pymallocs(OP_MAP, 0, start, length, kind, HOOK_FRAME);
    }
    return start;
}

EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t length) {
    python_before_unmap();
    fibers_remove(start, length);
    uint64_t before = clock_ticks();
    int result = NEXT(munmap)(start, length);
    if (result != 0) return result;
    if (FROM_ALLOCATOR())
        footprint_unmapped(start, length);
    else
        record_own_or_pymallocs(OP_UNMAP, before, start, length, CALL_OTHER, NULL);
    return result;
}

EXPORT void *mremap(void *old, size_t old_length, size_t length, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | REMAP_KEEPS_OLD_RANGE) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    fibers_remove(old, old_length);
    if (wanted) fibers_remove(wanted, length);
    uint64_t before = clock_ticks();
    void *start = NEXT(mremap)(old, old_length, length, flags, wanted);
    if (start == MAP_FAILED || FROM_ALLOCATOR()) return start;
    record_range(OP_REMAP_FROM, before, old, flags & REMAP_KEEPS_OLD_RANGE ? 0 : old_length,
                 CALL_OTHER, NULL);
    record_range(OP_REMAP_TO, 0, start, length, CALL_MREMAP, HOOK_FRAME);
    return start;
}

EXPORT int mprotect(void *start, size_t length, int protection) {
    if (!(protection & PROT_READ)) fibers_remove(start, length);
    int result = NEXT(mprotect)(start, length, protection);
    if (result != 0 || FROM_ALLOCATOR()) return result;
    if (protection == PROT_NONE)
        record_range(OP_DECOMMIT, 0, start, length, CALL_OTHER, NULL);
    else
        record_range(OP_COMMIT, 0, start, length,
                     is_in_driver() ? CALL_DRIVER_BACKING : CALL_MPROTECT, HOOK_FRAME);
    return result;
}

/* glibc's malloc does not come this way, and takes what lies between its own breaks for its own. */
EXPORT void *sbrk(intptr_t increment) {
    void *old = NEXT(sbrk)(increment);
    if (old != MAP_FAILED && !FROM_ALLOCATOR()) footprint_foreign_break(increment);
    return old;
}
