/* Enters strict mode, where even reading the processor's clock is fatal, and goes on allocating.
 * EXPECT: leak_before 1200
 * WARNS: seccomp
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

LEAK(leak_before, 1200)

int main(void) {
    leak_before();
    fill_rings(); /* so that the heap need not grow afterwards */
    NEED(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    fill_rings();
    return (int)syscall(SYS_exit, say_ok());
}
