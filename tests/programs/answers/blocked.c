/* Each thread blocks in one kind of call while the main thread leaks, so that snapshots are taken
 * meanwhile. Prints what each call returned, and whether untouched blocks became resident.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LARGE = 1 << 22, UNTOUCHED = 1 << 16, UNTOUCHED_BLOCKS = 1024, PAGE = 4096 };
enum { WRITE, READ, SLEEP, EPOLL, SIGNAL, CHILD, CALLS };
enum { WAIT_MS = 900 };

static int written[2], awaited[2];
static char buffers[3][LARGE];
static long results[CALLS];
static int errors[CALLS];
static void *volatile untouched[UNTOUCHED_BLOCKS];
static void **volatile kept;

static long block_in(long call) {
    struct timespec wait = {.tv_nsec = WAIT_MS * 1000000L};
    sigset_t none;
    sigemptyset(&none);
    int status = 0;
    switch (call) {
    case WRITE: return write(written[1], buffers[0], LARGE);
    case READ: return recv(awaited[0], buffers[1], LARGE, MSG_WAITALL);
    case SLEEP: return nanosleep(&wait, NULL);
    case EPOLL: return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS);
    case SIGNAL: return sigtimedwait(&none, NULL, &wait);
    default: return waitpid(-1, &status, 0) > 0 ? WEXITSTATUS(status) : -1;
    }
}

static void *run(void *result) {
    long call = (long *)result - results;
    results[call] = block_in(call);
    errors[call] = results[call] < 0 ? errno : 0;
    return NULL;
}

__attribute__((noinline)) static void leak(void) {
    void **block = memset(malloc(PAGE), 1, PAGE);
    *block = kept, kept = block;
}

static long resident_bytes(void) {
    char figures[64] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, figures, sizeof figures - 1) <= 0) exit(1);
    return strtol(strchr(figures, ' '), NULL, 10) * PAGE;
}

int main(void) {
    if (!fork()) usleep(WAIT_MS * 1000), _exit(7);
    if (pipe(written) || socketpair(AF_UNIX, SOCK_STREAM, 0, awaited)) return 1;
    for (int i = 0; i < UNTOUCHED_BLOCKS; i++) untouched[i] = malloc(UNTOUCHED);
    pthread_t threads[CALLS];
    for (int call = 0; call < CALLS; call++)
        pthread_create(&threads[call], NULL, run, &results[call]);
    if (write(awaited[1], buffers[2], PAGE) != PAGE) return 1;
    for (int i = 0; i < 3000; i++) leak(), usleep(300);

    if (send(awaited[1], buffers[2], LARGE - PAGE, 0) != LARGE - PAGE) return 1;
    for (long left = LARGE; left > 0;) left -= read(written[0], buffers[2], left);
    for (int call = 0; call < CALLS; call++) {
        pthread_join(threads[call], NULL);
        printf("%ld %d\n", results[call], errors[call]);
    }
    printf("untouched blocks are %s\n",
           resident_bytes() < (long)UNTOUCHED * UNTOUCHED_BLOCKS ? "not resident" : "resident");
}
