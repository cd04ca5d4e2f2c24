/* Finds no thread, child, signal handler, blocked signal, timer, dlerror, low descriptor or heap
 * block that it did not make.
 * EXPECT: leak_observed 800
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

LEAK(leak_observed, 800)

static long status_field(const char *name, int base) {
    static char text[8192];
    int file = open("/proc/self/status", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtol(strstr(text, name) + strlen(name), NULL, base);
}

int main(void) {
    CHECK(mallinfo2().uordblks == 0 && errno == 0);
    fill_rings();
    leak_observed();
    CHECK(status_field("Threads:", 10) == 1 && status_field("SigCgt:", 16) == 0);
    CHECK(status_field("SigBlk:", 16) == 0 && status_field("TracerPid:", 10) == 0);
    CHECK(wait(NULL) == -1 && errno == ECHILD && dlerror() == NULL);
    struct itimerval timer;
    stack_t alternate;
    CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timer.it_value.tv_usec);
    CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_flags == SS_DISABLE);
    for (int file = 3; file < 256; file++) CHECK(fcntl(file, F_GETFD) < 0);
    CHECK(!dlsym(RTLD_DEFAULT, "mallocx") && !dlsym(RTLD_DEFAULT, "_Znwm"));
    return say_ok();
}
