/* Records the small objects of an interpreter that has a GIL. They are heap blocks, but the GIL
 * makes them cheaper: its holder's frames stay put, and it orders all calls to pymalloc. */
#pragma once

#include "record/heap.h"

/* The caller holds the GIL for all of these. */

/* The recorder, busy; or NULL if this call must take the way of any heap block. */
INLINE Thread *objects_enter(void) { return UNLIKELY(sampling) ? NULL : thread_try_enter(); }

INLINE void objects_acquire(Thread *thread, void *block, size_t size, enum trace_call call,
                            void *frame) {
    uint32_t site =
        site_guessed(thread, ORIGIN(DOMAIN_HEAP, call, -1), frame, python_key_with_gil());
    schedule_acquiring(thread, site, size);
    if (!ring_has_room(thread)) return;
    ring_put(thread, OP_ACQUIRE, burst_stamp_with_gil(thread), (uintptr_t)block, size, site);
    fold_acquired(thread, (uintptr_t)block, size);
    resident_poll(thread, true);
}

INLINE void objects_release(Thread *thread, void *block) {
    schedule_released(thread);
    Recent *entry = fold_entry(thread, (uintptr_t)block);
    TraceRecord *record = fold_find(thread, entry, (uintptr_t)block);
    if ((record && fold_pair(thread, entry, record, burst_stamp_with_gil(thread))) ||
        !ring_has_room(thread))
        return;
    uint64_t ticks = burst_stamp_with_gil(thread);
    fold_unpaired(thread, (uintptr_t)block, ticks);
    ring_put(thread, OP_RELEASE, ticks, (uintptr_t)block, 0, DOMAIN_HEAP);
}
