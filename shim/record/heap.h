/* Records the heap, which is sampled and folded. malloc and free inline the two fast paths; every
 * other hook calls the copies that record.h declares. */
#pragma once

#include "record/failure.h"
#include "record/record.h"
#include "record/resident.h"
#include "record/schedule.h"
#include "site/site.h"
#include "trace/burst.h"
#include "trace/sample.h"

/* Whether a block whose countdown ran out is to be recorded. */
bool heap_sampled(Thread *thread, void *block, size_t size);
void heap_release_unpaired(Thread *thread, uintptr_t address, enum trace_op op);

INLINE void heap_acquire(void *block, size_t size, enum trace_call call, void *frame) {
    if (UNLIKELY(!block)) return record_host_failure(DOMAIN_HEAP, size, frame);
    Thread *thread = thread_enter();
    if (UNLIKELY(!thread)) return;
    if (LIKELY(!sampling) || heap_sampled(thread, block, size)) {
        if (LOAD(folding.shared)) clock_fence();
        uint32_t site = site_of_heap_block(thread, ORIGIN(DOMAIN_HEAP, call, -1), frame, size);
        schedule_acquiring(thread, site, size);
        if (ring_has_room(thread)) {
            ring_put(thread, OP_ACQUIRE, burst_stamp(thread), (uintptr_t)block, size, site);
            fold_acquired(thread, (uintptr_t)block, size);
            resident_poll(thread, true);
        }
    }
    thread_leave(thread);
}

INLINE void heap_release(void *block) {
    if (UNLIKELY(sampling) && !sample_forget(block)) return;
    Thread *thread = thread_enter();
    if (UNLIKELY(!thread)) return;
    schedule_released(thread);
    Recent *entry = fold_entry(thread, (uintptr_t)block);
    TraceRecord *record = fold_find(thread, entry, (uintptr_t)block);
    if (!record || !fold_pair(thread, entry, record, burst_stamp(thread)))
        heap_release_unpaired(thread, (uintptr_t)block, OP_RELEASE);
    thread_leave(thread);
}
