/* A site is an origin with a native and a Python stack. A new one is described in the thread's
 * notes before any record can name it. */
#pragma once

#include "record/thread.h"

/* `recalled` is the stack's shape_hash, or 0 if no shape fits. */
uint32_t site_find_slow(Thread *thread, uint32_t origin, void *frame, uint32_t key, uint64_t python,
                        uint64_t recalled);

INLINE uint64_t site_rest(uint32_t origin, uint64_t python) {
    return python + ((uint64_t)origin << 32 | 2);
}

INLINE uint32_t site_here(Thread *thread, uint32_t origin, void *frame) {
    uint64_t python = LOAD(python_found) ? python_key(thread) : 0, hash = 0;
    unwind_check_fiber(&thread->unwinder);
    uint32_t key = recall_key(&thread->recall, &thread->unwinder, frame);
    const Shape *shape = recall_shape(&thread->recall, key);
    if (LIKELY(shape_fits(&thread->unwinder, shape, key, frame))) {
        hash = shape_hash(shape, frame, site_rest(origin, python));
        uint64_t entry = *recall_entry(&thread->recall, hash);
        if (LIKELY((entry ^ hash) < TRACE_MAX_IDS)) return entry % TRACE_MAX_IDS;
    }
    return site_find_slow(thread, origin, frame, key, python, hash);
}
