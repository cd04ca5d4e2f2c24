/* wary FILE: leaks until its input ends, and all the while looks for a sign that it was cloned. It
 * prints the first that it finds, and exits with 1. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile kept;

static void fail(const char *sign) { _exit(write(1, sign, strlen(sign)) < 0 ? 2 : 1); }

static void on_signal(int signal) { fail(signal == SIGCHLD ? "SIGCHLD" : "another signal"); }
static void on_fork(void) { fail("a fork handler"); }

static void leak(void) {
    errno = EDOM;
    void **block = calloc(1, 1000);
    if (errno != EDOM) fail("errno");
    *block = kept, kept = block;
}

static void close_a_pipe(void) {
    int ends[2];
    if (pipe2(ends, O_NONBLOCK) != 0) fail("no pipe");
    leak();
    close(ends[1]);
    if (read(ends[0], &(char){0}, 1) != 0) fail("a pipe that stays open");
    close(ends[0]);
}

/* A mapping keeps the lock too. */
static void unlock_a_file(const char *path) {
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (flock(file, LOCK_EX | LOCK_NB) != 0) fail("a lock that is still held");
    void *mapped = mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0);
    leak();
    munmap(mapped, 4096);
    close(file);
}

int main(int argc, char **argv) {
    signal(SIGCHLD, on_signal), signal(SIGCONT, on_signal), signal(SIGTERM, on_signal);
    pthread_atfork(on_fork, NULL, NULL);
    dprintf(1, "%d\n", getpid());
    while (argc == 2 && poll(&(struct pollfd){0, POLLIN}, 1, 1) == 0) {
        close_a_pipe();
        unlock_a_file(argv[1]);
        if (waitpid(-1, NULL, WNOHANG | __WALL) != -1) fail("a child");
    }
    return 0;
}
