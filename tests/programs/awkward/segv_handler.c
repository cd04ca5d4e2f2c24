/* Finds SIGSEGV unhandled and installs its own handler, which repairs the first fault and lets the
 * second one end the process.
 * EXPECT: leak_before_fault 1700
 * EXPECT: leak_after_recovery 2900
 * EXIT: signal 11
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static char *page;
static volatile sig_atomic_t faults;

SITE void leak_before_fault(void) { KEEP(malloc(1700)); }
SITE void leak_after_recovery(void) { KEEP(malloc(2900)); }

static void on_fault(int sig, siginfo_t *info, void *context) {
    (void)context;
    if (info->si_addr != page) _exit(2);
    if (++faults == 1) {
        mprotect(page, 1, PROT_READ | PROT_WRITE);
        return;
    }
    if (write(1, "ok\n", 3) != 3) _exit(3);
    signal(sig, SIG_DFL);
}

int main(void) {
    struct sigaction sa = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, old;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    CHECK(sigaction(SIGSEGV, &sa, &old) == 0 && old.sa_handler == SIG_DFL);
    CHECK((page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED);
    leak_before_fault();
    *(volatile char *)page = 1;
    CHECK(faults == 1 && mprotect(page, 1, PROT_NONE) == 0);
    leak_after_recovery();
    *(volatile char *)page = 2;
    return 1;
}
