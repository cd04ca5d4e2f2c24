/* Becomes a daemon: two forks, setsid, chdir to /, standard streams on /dev/null, other descriptors
 * closed. The first process waits on a pipe until the daemon has reported and ended.
 * EXPECT: leak_in_launcher 1200
 * EXPECT: leak_in_daemon 34000
 * EXPECT: churn 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SITE void leak_in_launcher(void) { KEEP(malloc(1200)); }
SITE void leak_in_daemon(void) { KEEP(malloc(340)); }
SITE void churn(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    free(p);
}

static void serve(int report) {
    alarm(10);
    umask(027);
    CHECK(chdir("/") == 0);
    for (int fd = 0; fd < 1024; fd++)
        if (fd != report) close(fd);
    CHECK(open("/dev/null", O_RDWR) == 0 && dup(0) == 1 && dup(0) == 2);
    for (int i = 0; i < 20000; i++) {
        churn(64);
        if (i % 200 == 0) leak_in_daemon();
    }
    CHECK(write(report, "y", 1) == 1);
    exit(0);
}

int main(void) {
    int ends[2], status;
    char c = 0;
    leak_in_launcher();
    CHECK(pipe(ends) == 0);
    pid_t middle = fork();
    CHECK(middle >= 0);
    if (middle == 0) {
        CHECK(setsid() > 0);
        pid_t last = fork();
        if (last == 0) serve(ends[1]);
        _exit(last < 0);
    }
    close(ends[1]);
    CHECK(waitpid(middle, &status, 0) == middle && status == 0);
    CHECK(read(ends[0], &c, 1) == 1 && c == 'y');
    CHECK(read(ends[0], &c, 1) == 0);
    puts("ok");
    return 0;
}
