/* Does one awkward thing over and over while it is being stopped, until stdin ends. It leaks
 * nothing, and exits with 0 only if every call behaved as it would untouched.
 * Usage: restless MODE; prints "ready PID" once it has begun. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(claim) \
    if (!(claim)) fprintf(stderr, "%s failed: errno %d\n", #claim, errno), _exit(1)

enum { THREADS = 6, TRANSFER = 1 << 20 };

static atomic_int stopping, signals_taken;
static char **command;
static int ends[2];
static void *volatile ballast, **volatile table;

static int input_ended(int wait_ms) { return poll(&(struct pollfd){0, POLLIN}, 1, wait_ms) != 0; }

static void *churn(void *unused) {
    void *volatile held[8] = {0};
    for (unsigned i = 0; !stopping; i++) {
        free(held[i % 8]);
        held[i % 8] = malloc(16 + i % 1000);
    }
    for (int i = 0; i < 8; i++) free(held[i]);
    return unused;
}

static void *unmap(void *unused) {
    while (!stopping) {
        char *pages =
            mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        pages[4096] = 1;
        CHECK(mprotect(pages, 4096, PROT_NONE) == 0 && munmap(pages, 1 << 20) == 0);
    }
    return unused;
}

static void *forks(void *unused) {
    for (int status; !stopping; usleep(20000)) {
        pid_t child = fork();
        if (!child) _exit(7);
        CHECK(waitpid(child, &status, WUNTRACED) == child && status == 7 << 8);
    }
    return unused;
}

static void *nothing(void *unused) { return unused; }

static void *threads(void *unused) {
    for (pthread_t thread; !stopping; pthread_join(thread, NULL))
        CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0);
    return unused;
}

static void take_signal(int number) { signals_taken += number != 0; }

static void *signals(void *unused) {
    static atomic_int sent;
    while (!stopping) sent++, raise(SIGRTMIN);
    static atomic_int finished;
    if (++finished == THREADS) CHECK(sent == signals_taken);
    return unused;
}

static void *execs(void *unused) {
    usleep(3000);
    if (!input_ended(0)) execv(command[0], (char *[]){command[0], command[1], "again", NULL});
    return unused;
}

/* Each thread blocks in another call, until main wakes it. */
static void *blocks(void *number) {
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, SIGUSR1);
    struct epoll_event event = {EPOLLIN};
    int poller = epoll_create1(0);
    char byte;
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    switch ((size_t)number) {
    case 0: CHECK(epoll_wait(poller, &event, 1, -1) == 1); break;
    case 1: CHECK(sigtimedwait(&wake, NULL, &(struct timespec){1000}) == SIGUSR1); break;
    case 2: CHECK(recv(ends[0], &byte, 1, 0) == 1); break;
    case 3: CHECK(read(0, &byte, 1) == 0); break;
    case 4: CHECK(epoll_wait(poller, &event, 1, 1000000) == 1); break;
    default:
        while (!stopping) CHECK(nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL) == 0);
    }
    return NULL;
}

/* One write that stays half done, while another thread gives seep cause for snapshots. */
static void *writes(void *number) {
    static char bytes[TRANSFER];
    if (number) return (size_t)number == 1 ? churn(NULL) : NULL;
    CHECK(write(ends[1], bytes, TRANSFER) == TRANSFER);
    return NULL;
}

static int wait_for_main(void *unused) {
    while (!stopping) sched_yield();
    return unused != NULL;
}

/* The parent of a vfork cannot be stopped, and its child needs the main thread. */
static void *vforks(void *number) {
    static char stack[1 << 16];
    if (!number)
        waitpid(clone(wait_for_main, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL),
                NULL, 0);
    return NULL;
}

/* While the table is being moved, nothing seems to point to what it holds. */
static void *reallocs(void *number) {
    if (number) return NULL;
    table = calloc(1, 1 << 20);
    table[0] = malloc(1000000);
    for (int i = 0; !stopping; i++) {
        table = realloc(table, i % 2 ? 1 << 20 : 1 << 21);
        usleep(50);
    }
    return NULL;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void *(*work)(void *);
    } modes[] = {{"churn", churn},  {"unmap", unmap},      {"fork", forks},   {"threads", threads},
                 {"exec", execs},   {"signals", signals},  {"block", blocks}, {"write", writes},
                 {"vfork", vforks}, {"realloc", reallocs}, {"large", nothing}};
    size_t mode = 0;
    while (argc > 1 && mode < sizeof modes / sizeof *modes &&
           strcmp(argv[1], modes[mode].name) != 0)
        mode++;
    CHECK(argc > 1 && mode < sizeof modes / sizeof *modes);
    command = argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for `seep snapshot`, where Yama is on */
    signal(SIGRTMIN, take_signal);
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wake, NULL);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1000}, sizeof(struct timeval));
    if (!strcmp(argv[1], "large")) ballast = memset(malloc(300 << 20), 1, 300 << 20);
    if (argc == 2) printf("ready %d\n", getpid()), fflush(stdout);

    pthread_t workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, modes[mode].work, (void *)i);
    CHECK(input_ended(-1));
    stopping = 1;
    kill(getpid(), SIGUSR1);
    static char drained[TRANSFER];
    if (modes[mode].work == writes) {
        CHECK(recv(ends[0], drained, TRANSFER, MSG_WAITALL) > 0);
    } else {
        CHECK(write(ends[1], "", 1) == 1);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i], NULL);
    return 0;
}
