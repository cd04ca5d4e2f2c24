/* A library to preload, which simulates a wall clock that is set back by an hour once the file
 * $CLOCK_STEPS_AT exists. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access(getenv("CLOCK_STEPS_AT") ?: "", F_OK) == 0)
        time->tv_sec -= 3600;
    return result;
}

int gettimeofday(struct timeval *value, __attribute__((unused)) void *zone) {
    struct timespec time;
    int result = clock_gettime(CLOCK_REALTIME, &time);
    value->tv_sec = time.tv_sec, value->tv_usec = time.tv_nsec / 1000;
    return result;
}
