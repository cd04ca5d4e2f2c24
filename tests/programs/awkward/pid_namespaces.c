/* Two children are each pid 1 of a namespace of their own.
 * EXPECT: leak_as_init 5000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <sched.h>
#include <signal.h>

static _Alignas(16) char stack[1 << 16];

LEAK(leak_as_init, 2500)

static int init(void *unused) {
    fill_rings();
    leak_as_init();
    _exit(unused || getpid() != 1);
}

int main(void) {
    for (int i = 0; i < 2; i++) {
        pid_t child =
            clone(init, stack + sizeof stack, SIGCHLD | CLONE_NEWUSER | CLONE_NEWPID, NULL);
        NEED(child > 0);
        wait_for_success(child);
    }
    return say_ok();
}
