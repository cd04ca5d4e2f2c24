#include "trace/burst.h"

/* A burst is this many events in a row, at most MAX_GAP ticks apart on average. */
enum { BURST_LENGTH = 64, EVENTS_TO_START = 256, MAX_GAP = 16384 };

SLOW_PATH uint64_t burst_read_clock(Thread *thread) {
    Burst *burst = &thread->burst;
    uint64_t ticks = ring_stamp(thread), events = burst->granted - burst->left + 1;
    burst->streak = ticks - burst->read_at < events * MAX_GAP ? burst->streak + events : 0;
    burst->read_at = ticks;
    bool goes_on = burst->streak >= EVENTS_TO_START && clock_in_vdso && folding.limit;
    burst->left = burst->granted = goes_on ? BURST_LENGTH - 1 : 0;
    if (goes_on) burst->coarse = clock_coarse();
    return ticks;
}

Thread *burst_gil_holder;

SLOW_PATH uint64_t burst_take_gil(Thread *thread) {
    if (burst_gil_holder != thread) clock_fence();
    burst_gil_holder = thread;
    return burst_read_clock(thread);
}
