#include "record/heap.h"

#include "base/config.h"

/* A block of so many intervals is left out less than once in ten million times. */
enum { SURELY_SAMPLED = 17 };

SLOW_PATH bool heap_sampled(Thread *thread, void *block, size_t size) {
    if (!sample_take(thread, size)) return false;
    sample_watch(block);
    return true;
}

SLOW_PATH void heap_release_unpaired(Thread *thread, uintptr_t address, enum trace_op op) {
    if (!ring_has_room(thread)) return;
    if (LOAD(folding.shared)) clock_fence();
    uint64_t ticks = burst_stamp(thread);
    fold_unpaired(thread, address, ticks);
    ring_put(thread, op, ticks, address, 0, DOMAIN_HEAP);
}

void record_heap_acquire(void *block, size_t size, enum trace_call call, void *frame) {
    heap_acquire(block, size, call, frame);
}

void record_heap_release(void *block) { heap_release(block); }

HeapMove record_heap_move(void *block, size_t new_size) {
    HeapMove move = {.block = block};
    if (!block || sample_skips_release(block) || (sampling && !sample_forget(block))) return move;
    Thread *thread = thread_enter();
    if (!thread) return move;
    if (thread->pace.until_look < 0) schedule_look(thread, 0);
    schedule_released(thread);
    move.recorded = true, move.flag_value = thread->flag_value;
    Recent *entry = fold_entry(thread, (uintptr_t)block);
    move.paired = fold_find(thread, entry, (uintptr_t)block);
    if (!move.paired || !fold_pair(thread, entry, move.paired, burst_stamp(thread))) {
        move.paired = NULL;
        /* An OP_MOVE needs an acquire that is sure to follow. */
        bool is_sure = new_size > SURELY_SAMPLED * config.sample_interval;
        heap_release_unpaired(thread, (uintptr_t)block, is_sure ? OP_MOVE : OP_RELEASE);
    }
    thread->pace.moved_at = thread->written + 1;
    thread_leave(thread);
    return move;
}

void record_heap_undo(const HeapMove *move) {
    if (!move->recorded) return;
    if (sampling) sample_watch(move->block);
    Thread *thread = thread_enter();
    if (!thread) return;
    if (move->paired && move->flag_value == thread->flag_value &&
        move->paired->address == (uintptr_t)move->block)
        STORE(move->paired->lifetime, 0);
    else if (ring_has_room(thread))
        ring_put(thread, OP_UNDO, ring_stamp(thread), (uintptr_t)move->block, 0, DOMAIN_HEAP);
    ring_flush(thread); /* starts the balance again, which is now short of this block */
    thread_leave(thread);
}
