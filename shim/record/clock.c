#include "record/clock.h"

#include <string.h>
#include <time.h>

bool clock_is_tsc;

void clock_choose(void) {
#ifdef __x86_64__
    char source[32];
    clock_is_tsc = sys_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                                 source, sizeof source) &&
                   strcmp(source, "tsc\n") == 0;
#endif
}

static uint64_t nanoseconds(struct timespec time) {
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

uint64_t clock_monotonic_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds(time);
}

uint64_t clock_realtime_ns(void) {
    struct timespec time = {0};
    sys(clock_gettime, CLOCK_REALTIME, &time);
    return nanoseconds(time);
}
