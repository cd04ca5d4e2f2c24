/* Stamps for heap events. Reading the clock is a third of their cost, and a process with one thread
 * does not need it for their order. So while that thread makes calls back to back, it reads the
 * clock for one in BURST_LENGTH. The coarse clock notices a pause, which bounds the error. */
#pragma once

#include "trace/fold.h"

uint64_t burst_read_clock(Thread *thread);

INLINE uint64_t burst_stamp(Thread *thread) {
    if (LOAD(folding.shared)) return ring_stamp(thread);
    Burst *burst = &thread->burst;
    if (UNLIKELY(!burst->left || clock_coarse() != burst->coarse)) return burst_read_clock(thread);
    burst->left--;
    return ++thread->last_ticks;
}

/* The thread that made the last call to pymalloc. */
extern Thread *burst_gil_holder;

uint64_t burst_take_gil(Thread *thread);

/* For a block that only pymalloc hands out. The GIL orders those calls, so the clock need not until
 * the GIL changes hands. The rest of a burst that a pause interrupts is stamped before the pause.
 */
INLINE uint64_t burst_stamp_with_gil(Thread *thread) {
    if (UNLIKELY(!thread->burst.left || burst_gil_holder != thread)) return burst_take_gil(thread);
    thread->burst.left--;
    return ++thread->last_ticks;
}

/* For a call to pymalloc that is stamped in the usual way. */
INLINE void burst_note_gil(void) {
    if (burst_gil_holder != local.thread) burst_gil_holder = NULL;
}
