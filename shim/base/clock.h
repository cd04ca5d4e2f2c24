/* Ticks order events across threads: the TSC where the kernel trusts it, else nanoseconds. */
#pragma once

#include "base/sys.h"

#include <time.h>

extern bool clock_is_tsc;
/* The kernel's own clock_gettime, which no library can replace; NULL if there is none. */
extern int (*clock_in_vdso)(clockid_t, struct timespec *);

void clock_choose(void);
/* From now on, reading the TSC would kill the process, in the vDSO too. Ticks change their unit. */
void clock_avoid_tsc(void);
uint64_t clock_monotonic_ns(void);
uint64_t clock_realtime_ns(void);

INLINE uint64_t clock_ticks(void) {
#ifdef __x86_64__
    if (LIKELY(clock_is_tsc)) return __builtin_ia32_rdtsc();
#endif
    return clock_monotonic_ns();
}

/* Changes with the kernel's timer, every 1 to 10 ms, at a third of the TSC's cost. Needs the vDSO.
 */
INLINE uint64_t clock_coarse(void) {
    struct timespec time;
    clock_in_vdso(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_nsec + ((uint64_t)time.tv_sec << 32);
}

/* Keeps the processor from reading the clock ahead of the loads before it. */
INLINE void clock_fence(void) {
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
}
