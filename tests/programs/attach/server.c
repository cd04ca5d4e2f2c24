/* Works until it is killed:  server MODE [PLUGIN]
 * It says "ready", and starts the later part of a mode on SIGUSR1. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seep.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { SIZE = 1000, MOST = 1 << 20, CACHED = 40000 };

typedef struct {
    void **entries;
    size_t count;
} Journal;

Journal *journal;
static volatile sig_atomic_t is_told;
static const char *mode;
static void *(*volatile allocate)(size_t);

static int is(const char *name) { return strcmp(mode, name) == 0; }
static void on_signal(int signal) { is_told = signal; }
static void keep(void *block) { journal->entries[journal->count++ % MOST] = block; }

__attribute__((noinline)) static void *make_entry(void) {
    return memset(malloc(SIZE), 1, SIZE); /* allocates */
}

__attribute__((noinline)) static void end_request(void) { seep_mark("request"); }

static void filter(int call, unsigned action) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
}

/* The library is loaded after the attach. One of its blocks in two is freed, also by it. */
static void use_plugin(const char *path) {
    static void *library;
    if (!library) library = dlopen(path, RTLD_LAZY);
    char *(*copy)(const char *) = dlsym(library, "plugin_copy");
    void (*release)(void *) = dlsym(library, "plugin_free");
    keep(copy("nineteen characters"));
    release(make_entry());
}

static void prepare(char **arguments) {
    /* With these modes, the rest is a command to run so. */
    if (is("no-ptrace")) filter(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
    if (is("no-reboot")) filter(SYS_reboot, SECCOMP_RET_ERRNO | EPERM);
    if (is("fatal-ptrace")) filter(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    if (is("fatal-socket")) filter(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    if (strstr(mode, "no-") || strstr(mode, "fatal-")) execv(arguments[2], arguments + 2);
    if (is("daemon")) closefrom(3);
    for (int i = 0; is("cache") && i < CACHED; i++) keep(make_entry());
    for (int i = 0; is("workers") && i < 2; i++)
        if (!fork()) mode = "leak";
}

static void work(char **arguments) {
    static size_t oldest;
    if (is("late-workers") && is_told) mode = "workers";
    if (is("healthy") || is("late-workers")) {
        free(make_entry());
    } else if (is("cache")) {
        free(journal->entries[oldest]);
        journal->entries[oldest] = make_entry();
        oldest = (oldest + 1) % CACHED;
    } else if (is("by-address")) {
        keep(memset(allocate(SIZE), 1, SIZE));
        free(make_entry());
    } else if (is("unmap")) { /* munmap is the first hook to hear the bell */
        void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        keep(make_entry());
        usleep(5000);
        munmap(page, 1);
    } else if (is("plugin")) {
        if (is_told) use_plugin(arguments[2]);
    } else if (is("workers")) {
        if (is_told && !fork()) mode = "leak";
        if (is_told && is("workers") && !fork())
            execl("/proc/self/exe", arguments[0], "leak", NULL);
        is_told = 0;
        free(make_entry());
    } else {
        keep(make_entry());
        if (is("marks")) end_request();
        if (is("exec") && is_told) execl("/proc/self/exe", arguments[0], "leak", NULL);
        if (is("exit") && is_told) exit(3);
    }
}

static void sleep_for_good(int signal) {
    for ((void)signal;;) usleep(1000);
}

/* None of these ever has a safe point. */
static void stay_unsafe(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    while (is("deadlock")) pthread_mutex_lock(&lock);
    if (is("coroutine")) {
        char stacks[8][8192];
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = (stack_t){stacks[7], 0, sizeof *stacks};
        makecontext(&context, (void (*)(void))sleep_for_good, 1, 0);
        setcontext(&context);
    }
    if (is("handler")) { /* it interrupts libc, and blocks no signal */
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_handler = sleep_for_good, .sa_flags = SA_NODEFER}, NULL);
        puts((char *)&is_told + (1L << 40));
    }
}

int main(int count, char **arguments) {
    mode = count > 1 ? arguments[1] : "leak";
    journal = calloc(1, sizeof *journal);
    journal->entries = calloc(MOST, sizeof *journal->entries);
    allocate = malloc;
    signal(SIGUSR1, on_signal);
    prepare(arguments);
    puts("ready"), fflush(stdout);
    stay_unsafe();
    for (;; usleep(500)) work(arguments);
}
