/* Stage: makes sites. A site is an origin with a native and a Python stack.
 *
 * In:  the frame of the hook that the program called, and an origin.
 * Out: the site's ID. A new site is described in the thread's notes, with its frames, modules and
 *      Python functions, before any record can name it.
 *
 * Most calls end at recall.h. The rest are unwound (unwind.h), then looked up (intern.h). */
#pragma once

#include "site/stacks.h"

/* `recalled` is the stack's shape_hash, or 0 if no shape fits. */
uint32_t site_find_slow(Thread *thread, uint32_t origin, void *frame, uint32_t key, uint64_t python,
                        uint64_t recalled);

INLINE uint64_t site_rest(uint32_t origin, uint64_t python) {
    return python + ((uint64_t)origin << 32 | 2);
}

INLINE uint32_t site_here(Thread *thread, uint32_t origin, void *frame) {
    Stacks *stacks = stacks_of(thread);
    uint64_t python = LOAD(python_found) ? python_key(thread) : 0, hash = 0;
    unwind_check_fiber(&stacks->unwinder);
    uint32_t key = recall_key(&stacks->recall, &stacks->unwinder, frame);
    const Shape *shape = recall_shape(&stacks->recall, key);
    if (LIKELY(shape_fits(&stacks->unwinder, shape, key, frame))) {
        hash = shape_hash(shape, frame, site_rest(origin, python));
        uint64_t entry = *recall_entry(&stacks->recall, hash);
        if (LIKELY((entry ^ hash) < TRACE_MAX_IDS)) return entry % TRACE_MAX_IDS;
    }
    return site_find_slow(thread, origin, frame, key, python, hash);
}
