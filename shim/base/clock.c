#include "base/clock.h"

#include "base/symbols.h"

#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"
#else
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

bool clock_is_tsc;
int (*clock_in_vdso)(clockid_t, struct timespec *);

void clock_choose(void) {
    const struct link_map *vdso = object_at((void *)getauxval(AT_SYSINFO_EHDR));
    if (vdso) clock_in_vdso = symbol_in(vdso, VDSO_CLOCK);
#ifdef __x86_64__
    char source[32];
    clock_is_tsc = sys_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                                 source, sizeof source) &&
                   strcmp(source, "tsc\n") == 0;
#endif
}

static int by_system_call(clockid_t clock, struct timespec *time) {
    return (int)sys(clock_gettime, clock, time);
}

void clock_avoid_tsc(void) {
    STORE(clock_in_vdso, by_system_call);
    STORE(clock_is_tsc, false);
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec time = {0};
    (clock_in_vdso ?: by_system_call)(clock, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

uint64_t clock_monotonic_ns(void) { return read_clock(CLOCK_MONOTONIC); }
uint64_t clock_realtime_ns(void) { return read_clock(CLOCK_REALTIME); }
