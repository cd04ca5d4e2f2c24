/* A fast timer's handler maps and unmaps memory while the interrupted code allocates.
 * EXPECT: keep_page 819200
 * EXPECT: borrow_page 0
 * EXPECT: leak_meanwhile 700
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

static volatile int handled;

static inline void *new_page(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE void keep_page(void) { KEEP(new_page()); }
SITE void borrow_page(void) { CHECK(munmap(new_page(), 4096) == 0); }
LEAK(leak_meanwhile, 700)

static void on_timer(int signal) {
    (void)signal;
    borrow_page();
    if (handled < 200) keep_page(), handled++;
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    while (handled < 200) fill_rings();
    leak_meanwhile();
    return say_ok();
}
