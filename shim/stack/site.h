/* A site is an origin with a native and a Python stack. A known site costs one look-up; a new one
 * is described in the thread's notes before any record can name it. */
#pragma once

#include "record/thread.h"
#include "stack/intern.h"
#include "stack/python.h"

uint32_t site_define(Thread *thread, uint32_t origin, uint64_t hash);

INLINE uint32_t site_here(Thread *thread, uint32_t origin, void *frame) {
    Unwinder *unwinder = &thread->unwinder;
    if (UNLIKELY(unwind_with_libunwind))
        unwind_portable(unwinder, frame);
    else
        unwind_fast(unwinder, frame);
    uint64_t hash = unwinder->frames[unwinder->depth - 1].hash;
    if (LOAD(python_found)) hash = python_walk(thread, hash);
    hash = stack_hash(hash, (uint64_t)origin << 32 | 2);
    uint32_t site = intern_find(hash);
    return LIKELY(site) ? site : site_define(thread, origin, hash);
}
