#include "record/objects.h"

#include "base/config.h"

INLINE void record_one(Thread *thread, void *block, size_t size, uint32_t site) {
    schedule_acquiring(thread, site, size);
    if (!ring_has_room(thread)) return;
    ring_put(thread, OP_ACQUIRE, burst_stamp_with_gil(thread), (uintptr_t)block, size, site);
    fold_acquired(thread, (uintptr_t)block, size);
    resident_poll(thread, true);
}

/* A tally has no room for its weight, so it is never folded. */
static void record_sample(Thread *thread, void *block, size_t size, uint32_t site, int skipped) {
    thread->pace.until_look -= skipped;
    schedule_acquiring(thread, OLD_SITE, size);
    if (!ring_has_room(thread)) return;
    ring_put(thread, OP_ACQUIRE, burst_take_gil(thread), (uintptr_t)block,
             trace_sample_size(size, skipped), site);
    *fold_entry(thread, (uintptr_t)block) = (Recent){.slot = NO_SLOT};
    resident_poll(thread, true);
}

void objects_acquire(Thread *thread, void *block, size_t size, enum trace_call call, void *frame,
                     uint64_t key) {
    if (UNLIKELY(!key) && config.thins && !LOAD(thinning)) thin_start();
    Thinning *table = key ? LOAD(thinning) : NULL;
    Counter *counter = table ? thin_counter(table, key) : NULL;
    int skipped = counter ? thin_choose(table, counter, block) : 0;
    if (skipped == SKIPPED) return;
    uint64_t python = python_key_with_gil(thread);
    if (table && !counter) {
        if (python & IN_IMPORT)
            skipped = thin_choose_in_import(table, block);
        else
            thin_warm(thread, table, key);
        if (skipped == SKIPPED) return;
    }
    uint32_t origin = ORIGIN(DOMAIN_HEAP, call, -1),
             site = python & IN_IMPORT ? site_in_import(thread, origin, frame, python)
                                       : site_guessed(thread, origin, frame, python);
    if (counter) counter->site = site;
    if (skipped)
        record_sample(thread, block, size, site, skipped);
    else
        record_one(thread, block, size, site);
}

void objects_release(Thread *thread, void *block) {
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
