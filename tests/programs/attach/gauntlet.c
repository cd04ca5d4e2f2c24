/* Threads that each check their own results, until SIGTERM:  gauntlet PLUGIN [KIND]
 * With a KIND, the main thread does only that, so that it is the one that seep borrows. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d, errno %d\n", __LINE__, errno), _exit(1)))

static volatile sig_atomic_t is_over;
static const char *plugin;

static void on_term(int signal) { is_over = signal; }

static void allocate(void) {
    enum { SLOTS = 64 };
    unsigned char *blocks[SLOTS] = {0};
    for (unsigned turn = 0; turn < 2000; turn++) {
        unsigned slot = turn * 7 % SLOTS, size = 16 + turn * 37 % 5000;
        CHECK(!blocks[slot] || (blocks[slot][0] == slot && blocks[slot][15] == slot));
        if (turn % 3) free(blocks[slot]), blocks[slot] = NULL;
        CHECK((blocks[slot] = realloc(blocks[slot], size)));
        memset(blocks[slot], (int)slot, size);
    }
    for (int slot = 0; slot < SLOTS; slot++) free(blocks[slot]);
    usleep(2000);
}

static void load(void) {
    void *library = dlopen(plugin, RTLD_LAZY);
    CHECK(library);
    char *(*copy)(const char *) = dlsym(library, "plugin_copy"), *text = copy("text");
    CHECK(strcmp(text, "text") == 0);
    free(text);
    CHECK(dlclose(library) == 0);
    usleep(1000);
}

static void spawn(void) {
    int status;
    pid_t child = fork();
    if (!child) _exit(strdup("text") ? 7 : 1);
    while (waitpid(child, &status, 0) != child) CHECK(is_over);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    usleep(5000);
}

typedef double Vector __attribute__((vector_size(64)));

/* The sums live in registers, the marks in the red zone, and the rounding in MXCSR. */
__attribute__((target_clones("avx512f", "avx2", "default"))) static double sum(long count) {
    volatile long marks[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    Vector a = {1, 2, 3, 4, 5, 6, 7, 8}, b = a / 3, total = {0};
    for (long i = 0; i < count; i++) total += a * b, a += b / 7;
    double result = 0;
    for (int i = 0; i < 8; i++) result += total[i] * (double)marks[i];
    return result;
}

static void calculate(void) {
    static volatile long count = 200000;
    static __thread double first;
    fesetround(FE_UPWARD);
    errno = EDOM;
    double result = sum(count);
    CHECK(*(volatile int *)&errno == EDOM && (!first || result == first));
    first = result;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void nap(void) {
    double start = now();
    CHECK(
        (nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL) == 0 && now() - start >= 0.2) ||
        is_over);
}

static void poll_nothing(void) { CHECK(poll(NULL, 0, 200) == 0 || is_over); }

static void epoll_nothing(void) {
    int set = epoll_create1(0);
    CHECK(epoll_wait(set, &(struct epoll_event){0}, 1, 200) == 0 || is_over);
    CHECK(close(set) == 0);
}

static void wait_on_condition(void) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec until = {time(NULL) + 1};
    pthread_mutex_lock(&lock);
    CHECK(pthread_cond_timedwait(&never, &lock, &until) == ETIMEDOUT);
}

static void read_nothing(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && read(ends[0], &(char){0}, 1) < 0 && is_over);
}

static void suspend(void) {
    sigset_t all, before, after;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    CHECK(is_over || (sigsuspend(&before) < 0 && is_over));
    sigprocmask(SIG_SETMASK, &before, &after);
    CHECK(sigismember(&after, SIGUSR1));
}

static void resize(void) {
    static char *block;
    CHECK((block = block ? realloc(block, 64) : strdup("kept")) && strcmp(block, "kept") == 0);
    usleep(500);
}

static void *keep_user(void *unused) {
    while (!is_over) CHECK(seteuid(geteuid()) == 0), usleep(200);
    return unused;
}

static void change_user(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_user, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void fail_to_load(void) {
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    usleep(50000);
    CHECK(strstr(dlerror() ?: "", "such"));
}

static sigjmp_buf back;
static void on_alarm(int signal) { (void)signal; }
static void jump_back(int signal) { siglongjmp(back, signal); }

/* If the alarm came before the read, the next one ends that, a second later. */
static void read_until_alarm(void) {
    static int ends[2];
    CHECK(ends[0] || pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{1}, {.tv_usec = 500}}, NULL);
    CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
}

/* The handler jumps out of the recorder, as the loop does nothing else. */
static void jump_out(void) {
    signal(SIGALRM, jump_back);
    if (sigsetjmp(back, 1)) return (void)usleep(1000);
    ualarm(300, 0);
    for (;;) mprotect(NULL, 0, PROT_NONE);
}

static const struct {
    const char *name;
    void (*step)(void);
    int threads;
} kinds[] = {{"allocate", allocate, 5},
             {"load", load, 2},
             {"spawn", spawn, 2},
             {"calculate", calculate, 2},
             {"nap", nap, 2},
             {"poll", poll_nothing, 1},
             {"epoll", epoll_nothing, 1},
             {"condition", wait_on_condition, 1},
             {"read", read_nothing, 0},
             {"suspend", suspend, 0},
             {"resize", resize, 0},
             {"user", change_user, 0},
             {"dlerror", fail_to_load, 0},
             {"alarm", read_until_alarm, 0},
             {"jump", jump_out, 0}};

static void *repeat(void *step) {
    while (!is_over) ((void (*)(void))step)();
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t threads[16];
    int started = 0;
    plugin = arguments[1];
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
    puts("ready"), fflush(stdout);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (count > 2 && strcmp(arguments[2], kinds[i].name) == 0) repeat(kinds[i].step);
        for (int n = 0; count == 2 && n < kinds[i].threads; n++)
            CHECK(pthread_create(&threads[started++], NULL, repeat, kinds[i].step) == 0);
    }
    while (started--) pthread_join(threads[started], NULL);
    puts("ok");
    return 0;
}
