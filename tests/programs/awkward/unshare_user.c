/* Enters a new user namespace, which the kernel allows only to a single-threaded process. Where
 * user namespaces are not permitted it says so and carries on.
 * EXPECT: leak_before_unshare 810
 * EXPECT: leak_after_unshare 1620
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

SITE void leak_before_unshare(void) { KEEP(malloc(810)); }
SITE void leak_after_unshare(void) { KEEP(malloc(1620)); }

int main(void) {
    leak_before_unshare();
    if (unshare(CLONE_NEWUSER) != 0) {
        int why = errno;
        struct stat tasks; /* two links, plus one per thread */
        int threaded = stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;
        CHECK(!(why == EINVAL && threaded));
        fprintf(stderr, "note: unshare skipped: %s\n", strerror(why));
    }
    leak_after_unshare();
    puts("ok");
    return 0;
}
