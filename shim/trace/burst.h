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
