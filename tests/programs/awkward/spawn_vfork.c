/* Starts copies of itself with posix_spawn and vfork, including vfork children whose exec fails
 * and that call _exit while sharing the parent's memory. The parent allocates in between.
 * EXPECT: leak_in_parent 1500
 * EXPECT: leak_in_spawned 3500
 * EXPECT: leak_in_vforked 4500
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

SITE void leak_in_parent(void) { KEEP(malloc(100)); }
SITE void leak_in_spawned(void) { KEEP(malloc(700)); }
SITE void leak_in_vforked(void) { KEEP(malloc(900)); }

static void reap(pid_t pid, int code) {
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
    leak_in_parent();
}

SITE pid_t start_with_vfork(char *path) {
    char *args[] = {path, "vforked", NULL};
    pid_t pid = vfork();
    if (pid == 0) {
        execv(path, args);
        _exit(127);
    }
    return pid;
}

int main(int argc, char **argv) {
    char self[PATH_MAX] = "";
    if (argc > 1) {
        if (argv[1][0] == 's')
            leak_in_spawned();
        else
            leak_in_vforked();
        return 0;
    }
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    for (int i = 0; i < 5; i++) {
        pid_t pid;
        CHECK(posix_spawn(&pid, self, NULL, NULL, (char *[]){self, "spawned", NULL}, environ) == 0);
        reap(pid, 0);
        reap(start_with_vfork(self), 0);
        reap(start_with_vfork("/dev/null/missing"), 127);
    }
    puts("ok");
    return 0;
}
