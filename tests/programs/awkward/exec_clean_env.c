/* Clears its environment, allocates, then runs itself again with a single variable set.
 * EXPECT: leak_before_exec 1500
 * EXPECT: leak_after_exec 2500
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SITE void leak_before_exec(void) { KEEP(malloc(1500)); }
SITE void leak_after_exec(void) { KEEP(malloc(2500)); }

int main(int argc, char **argv) {
    char self[PATH_MAX] = "";
    (void)argv;
    if (argc > 1) {
        CHECK(getenv("ONLY") != NULL);
        leak_after_exec();
        puts("ok");
        return 0;
    }
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    CHECK(clearenv() == 0);
    leak_before_exec();
    execve(self, (char *[]){self, "again", NULL}, (char *[]){"ONLY=1", NULL});
    perror("execve");
    return 1;
}
