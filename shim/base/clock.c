#include "base/clock.h"

#include "base/symbols.h"

#include <string.h>
#include <sys/auxv.h>

bool clock_is_tsc;
int (*clock_in_vdso)(clockid_t, struct timespec *);

void clock_choose(void) {
    const struct link_map *vdso = object_at((void *)getauxval(AT_SYSINFO_EHDR));
    if (vdso) clock_in_vdso = symbol_in(vdso, "__vdso_clock_gettime");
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
    (clock_in_vdso ? clock_in_vdso : clock_gettime)(CLOCK_MONOTONIC, &time);
    return nanoseconds(time);
}

uint64_t clock_realtime_ns(void) {
    struct timespec time = {0};
    sys(clock_gettime, CLOCK_REALTIME, &time);
    return nanoseconds(time);
}
