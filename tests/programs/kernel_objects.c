/* Threads, descriptors and shared memory, through each of libc's ways to make and release them.
 * Usage: kernel_objects PART keep|release. Each `via_` function makes one object. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <seep.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static
#define NEED(condition) ((condition) ? (void)0 : exit(__LINE__ % 200 + 10))

enum { SIZE = 1 << 16, STACK = 1 << 18 };

static bool keeps;

/* ---- Descriptors ---- */

static void done_with(int descriptor) {
    NEED(descriptor >= 0);
    if (!keeps) NEED(close(descriptor) == 0);
}

#define VIA(name, call)          \
    SITE void via_##name(void) { \
        done_with((int)(call));  \
        __asm__ volatile("");    \
    }

static int pair[2];
#define FIRST_OF(call) ((call) == 0 && close(pair[1]) == 0 ? pair[0] : -1)

static int temporary(void) {
    char name[] = "/tmp/seep-test-XXXXXX";
    int descriptor = mkstemp(name);
    unlink(name);
    return descriptor;
}

static int received(void) {
    NEED(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.head = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    *(int *)CMSG_DATA(&control.head) = STDERR_FILENO;
    NEED(sendmsg(pair[0], &message, 0) == 0 && recvmsg(pair[1], &message, 0) == 0);
    close(pair[0]), close(pair[1]);
    return *(int *)CMSG_DATA(&control.head);
}

static int accepted(void) {
    struct sockaddr_storage address = {AF_UNIX};
    socklen_t size = sizeof address;
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    NEED(bind(server, (void *)&address, sizeof address.ss_family) == 0 && listen(server, 1) == 0);
    NEED(getsockname(server, (void *)&address, &size) == 0);
    NEED(connect(client, (void *)&address, size) == 0);
    int descriptor = accept4(server, NULL, NULL, 0);
    close(server), close(client);
    return descriptor;
}

#define DESCRIPTOR_WAYS(X)                                            \
    X(open, open("/dev/null", O_RDONLY))                              \
    X(openat, openat(AT_FDCWD, "/dev/null", O_RDONLY))                \
    X(creat, creat("/dev/null", 0))                                   \
    X(mkstemp, temporary())                                           \
    X(memfd, memfd_create("test", 0))                                 \
    X(socket, socket(AF_UNIX, SOCK_DGRAM, 0))                         \
    X(accept, accepted())                                             \
    X(recvmsg, received())                                            \
    X(pipe, FIRST_OF(pipe(pair)))                                     \
    X(socketpair, FIRST_OF(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair))) \
    X(dup, dup(STDERR_FILENO))                                        \
    X(fcntl, fcntl(STDERR_FILENO, F_DUPFD, 10))                       \
    X(eventfd, eventfd(0, 0))                                         \
    X(epoll, epoll_create1(0))                                        \
    X(timerfd, timerfd_create(CLOCK_MONOTONIC, 0))                    \
    X(signalfd, signalfd(-1, &(sigset_t){0}, 0))                      \
    X(inotify, inotify_init())                                        \
    X(syscall, syscall(SYS_memfd_create, "test", 0))
DESCRIPTOR_WAYS(VIA)

SITE void via_fopen(void) {
    FILE *file = fopen("/dev/null", "r");
    NEED(file && (keeps || fclose(file) == 0));
}

SITE void via_opendir(void) {
    DIR *folder = opendir("/");
    NEED(folder && (keeps || closedir(folder) == 0));
}

static void descriptors(void) {
#define CALL(name, call) via_##name();
    DESCRIPTOR_WAYS(CALL)
    via_fopen();
    via_opendir();
}

/* The child of a vfork closes its own copies. */
SITE void via_vfork(void) {
    int descriptor = open("/dev/null", O_RDONLY);
    if (vfork() == 0) close(descriptor), _exit(0); // NOLINT
    wait(NULL);
    done_with(descriptor);
}

/* Each has a new number, so that none replaces the last. */
static void closed_unseen(void) {
    static int number = 20;
    long call = SYS_close;
    number++;
    NEED(dup2(STDERR_FILENO, number) == number);
    __asm__ volatile("syscall" : "+a"(call) : "D"(number) : "rcx", "r11", "memory");
}

static void closed_in_a_range(void) {
    for (int i = 0; i < 5; i++) NEED(fcntl(STDERR_FILENO, F_DUPFD, 500) >= 0);
    NEED(close_range(500, 600, 0) == 0);
}

/* ---- What the hooks must leave as it is ---- */

static void *accept_for_ever(void *server) { return accept(*(int *)server, NULL, NULL), NULL; }

static void open_in_handler(int signal) {
    (void)signal;
    int saved = errno; /* NOLINT(bugprone-signal-handler): a handler must keep errno */
    close(open("/dev/null", O_RDONLY));
    errno = saved; /* NOLINT(bugprone-signal-handler) */
}

static void manners(void) {
    errno = EDOM;
    NEED(close(open("/dev/null", O_RDONLY)) == 0 && errno == EDOM);
    NEED(fclose(fmemopen(pair, 1, "r")) == 0 && errno == EDOM);
    NEED(open("/no/such/file", O_RDONLY) == -1 && errno == ENOENT);
    NEED(close(999999) == -1 && errno == EBADF);

    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    sa_family_t family = AF_UNIX;
    NEED(bind(server, (void *)&family, sizeof family) == 0 && listen(server, 1) == 0);
    pthread_t thread;
    void *result;
    NEED(pthread_create(&thread, NULL, accept_for_ever, &server) == 0 && usleep(1000) == 0);
    NEED(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    NEED(result == PTHREAD_CANCELED && close(server) == 0);

    signal(SIGPROF, open_in_handler);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 2000; i++) {
        void *volatile block = malloc(100);
        close(open("/dev/null", O_RDONLY));
        free(block);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

/* ---- Threads ---- */

static void *rest(void *unused) { return unused; }
static int rest_c11(void *unused) { return unused != NULL; }
static void *wait_for_byte(void *unused) {
    return read(pair[0], &(char){0}, 1) < 0 ? unused : NULL;
}

static void *leave_by_itself(void *own) {
    pthread_detach(pthread_self());
    free(own);
    return NULL;
}

SITE void via_pthread(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK);
    NEED(pipe(pair) == 0 && pthread_create(&thread, &attributes, wait_for_byte, NULL) == 0);
    NEED(pthread_tryjoin_np(thread, NULL) == EBUSY && write(pair[1], "", 1) == 1);
    keeps ? usleep(2000) : pthread_join(thread, NULL);
    close(pair[0]), close(pair[1]);
}

SITE void via_thrd(void) {
    thrd_t thread;
    NEED(thrd_create(&thread, rest_c11, NULL) == thrd_success);
    if (!keeps) thrd_join(thread, NULL);
}

static void threads(void) {
    via_pthread();
    via_thrd();
    pthread_t thread, *own = malloc(sizeof *own);
    NEED(pthread_create(&thread, NULL, rest, NULL) == 0 && pthread_detach(thread) == 0);
    NEED(pthread_create(own, NULL, leave_by_itself, own) == 0);
}

/* ---- Shared memory ---- */

SITE void via_mmap(void) {
    int file = memfd_create("surface", 0);
    NEED(ftruncate(file, 2L * SIZE) == 0);
    char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pages = mremap(pages, SIZE, 2L * SIZE, MREMAP_MAYMOVE);
    NEED(pages != MAP_FAILED && close(file) == 0 && mprotect(pages, SIZE, PROT_NONE) == 0);
    NEED(mprotect(pages, SIZE, PROT_READ) == 0 && (keeps || munmap(pages, 2L * SIZE) == 0));
}

SITE void via_shmat(void) {
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    void *pages = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    NEED(pages != MAP_FAILED && (keeps || shmdt(pages) == 0));
}

static void shared(void) { via_mmap(), via_shmat(); }

#define PART(name) \
    if (strcmp(arguments[1], #name) == 0) name()

int main(int count, char **arguments) {
    keeps = count > 2 && strcmp(arguments[2], "keep") == 0;
    for (int i = 0; i < 20; i++, seep_mark("step")) {
        PART(descriptors);
        PART(via_vfork);
        PART(closed_unseen);
        PART(closed_in_a_range);
        PART(manners);
        PART(threads);
        PART(shared);
    }
    return 0;
}
