/* Jumps out of deep calls and out of a signal handler, and then allocates from other callers.
 * EXPECT: first_caller 10000
 * EXPECT: second_caller 20000
 * EXPECT: after_handler 30000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf back;

SITE void descend(int depth, size_t size) {
    if (depth) descend(depth - 1, size);
    KEEP(malloc(size));
    if (size) siglongjmp(back, 1);
}

SITE void first_caller(void) {
    descend(20, 100);
    KEEP(0);
}
SITE void second_caller(void) {
    descend(20, 200);
    KEEP(0);
}
LEAK(after_handler, 300)

static void on_signal(int signal) { siglongjmp(back, signal); }

int main(void) {
    signal(SIGUSR1, on_signal);
    for (volatile int i = 0; i < 100; i++) {
        if (!sigsetjmp(back, 1)) first_caller();
        if (!sigsetjmp(back, 1)) second_caller();
        if (!sigsetjmp(back, 1)) raise(SIGUSR1);
        after_handler();
    }
    return say_ok();
}
