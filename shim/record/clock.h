/* Ticks order events across threads: the TSC where the kernel trusts it, else nanoseconds. */
#pragma once

#include "base/sys.h"

extern bool clock_is_tsc;

void clock_choose(void);
uint64_t clock_monotonic_ns(void);
uint64_t clock_realtime_ns(void);

INLINE uint64_t clock_ticks(void) {
#ifdef __x86_64__
    if (LIKELY(clock_is_tsc)) return __builtin_ia32_rdtsc();
#endif
    return clock_monotonic_ns();
}

/* Keeps the processor from reading the clock ahead of the loads before it. */
INLINE void clock_fence(void) {
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
}
