/* A timer's handler jumps out of whatever runs, which is nearly always the tracker itself.
 * EXPECT: afterwards 100
 */
#include "awkward.h"

#include <seep.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static sigjmp_buf back;
static void on_alarm(int signal) { siglongjmp(back, signal); }

LEAK(afterwards, 100)

int main(void) {
    static volatile int rounds;
    signal(SIGALRM, on_alarm);
    sigsetjmp(back, 1);
    if (rounds++ < 200) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300 + rounds}, NULL);
        for (;;) {
            seep_pool_alloc("tickets", &back, 1);
            seep_pool_free("tickets", &back);
        }
    }
    afterwards();
    return say_ok();
}
