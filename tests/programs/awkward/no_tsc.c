/* Makes reading the processor's clock fatal, as some sandboxes do, and goes on to allocate and
 * fork. EXPECT: leak_before 1200 WARNS: PR_SET_TSC
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <fcntl.h>
#include <sys/prctl.h>

LEAK(leak_before, 1200)

static int clock_is_tsc(void) {
    char source[8] = "";
    int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY);
    return read(file, source, sizeof source) == 4 && source[0] == 't' && close(file) == 0;
}

int main(void) {
    leak_before();
    NEED(clock_is_tsc());
    NEED(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    fill_rings();
    pid_t child = fork();
    if (!child) fill_rings(), exit(0);
    wait_for_success(child);
    return say_ok();
}
