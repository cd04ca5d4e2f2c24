/* Expects no children at the start and exactly its own five when it waits for any child. The
 * children send SIGUSR1, which it blocks and collects later.
 * EXPECT: leak_in_parent 1250
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

SITE void leak_in_parent(void) { KEEP(malloc(250)); }

int main(void) {
    pid_t mine[5], got;
    int status, reaped = 0;
    sigset_t usr1;
    CHECK(waitpid(-1, &status, WNOHANG | __WALL) == -1 && errno == ECHILD);
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    sigprocmask(SIG_BLOCK, &usr1, NULL);
    for (int i = 0; i < 5; i++) {
        leak_in_parent();
        CHECK((mine[i] = fork()) >= 0);
        if (mine[i] == 0) _exit(kill(getppid(), SIGUSR1) == 0 ? i : 99);
    }
    while ((got = wait(&status)) > 0) {
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) < 5 && mine[WEXITSTATUS(status)] == got);
        reaped++;
    }
    CHECK(errno == ECHILD && reaped == 5);
    CHECK(sigtimedwait(&usr1, NULL, &(struct timespec){1, 0}) == SIGUSR1);
    puts("ok");
    return 0;
}
