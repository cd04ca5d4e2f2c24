/* Sampling by bytes. Sample points fall as a Poisson process over the bytes that a thread asks
 * for, so a block of n bytes is recorded with probability 1 - exp(-n / interval). */
#pragma once

#include "trace/thread.h"

enum { FILTER_SLOTS = 1 << 16 };

extern bool sampling;
/* How many watched blocks hash to each slot. Nearly all zero, so most frees end here. */
extern uint8_t sample_filter[FILTER_SLOTS];

INLINE uint8_t *sample_slot(const void *block) {
    return &sample_filter[(uint16_t)((uintptr_t)block >> 10)];
}

INLINE bool sample_skips_acquire(size_t size) {
    if (size >= local.until_sample || local.drawn_at != LOAD(wake_flag.value)) return false;
    local.until_sample -= size;
    return true;
}

INLINE bool sample_skips_release(const void *block) { return sampling && !*sample_slot(block); }

bool sample_start(void);
void sample_stop(void);
/* After the countdown ran out: starts the next, and says whether to record this block. */
bool sample_take(Thread *thread, size_t size);

/* Has the release of `block` reach the slow path. */
void sample_watch(const void *block);
/* Stops watching. Returns false only if `block` was surely not watched. */
bool sample_forget(const void *block);
