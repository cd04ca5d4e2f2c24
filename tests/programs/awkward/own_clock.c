/* Replaces clock_gettime and strlen, as test doubles do, and counts the calls.
 * EXPECT: leak_in_frozen_time 4100
 */
#include "awkward.h"

#include <time.h>

static volatile int calls;

int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    calls++;
    *time = (struct timespec){0};
    return 0;
}

SITE size_t strlen(const char *text) {
    const volatile char *end = text;
    calls++;
    while (*end) end++;
    return end - text;
}

LEAK(leak_in_frozen_time, 4100)

int main(void) {
    fill_rings();
    leak_in_frozen_time();
    CHECK(calls == 0);
    return say_ok();
}
