/* Allocates at the end of seeded random call paths, through every kind of frame that an unwinder
 * must step over. A block's size spells its path, so that a wrong stack cannot go unnoticed.
 * Usage: call_paths SEED COUNT */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline, noipa)) static
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

enum { KINDS = 7, LONGEST = 5 };

typedef struct {
    int kinds[LONGEST], length;
    size_t padding;
} Path;

static __thread Path path;
static __thread int handler_step;

static inline void go_on(int step);

FRAME void plain(int step) {
    go_on(step);
    KEEP(step);
}

FRAME void twin(int step) {
    go_on(step);
    KEEP(step);
}

FRAME void large(int step) {
    char buffer[70000];
    KEEP(buffer);
    go_on(step);
    KEEP(buffer);
}

FRAME void variable(int step) {
    char *buffer = alloca(path.padding);
    KEEP(buffer);
    go_on(step);
    KEEP(buffer);
}

FRAME void realigned(int step) {
    _Alignas(128) char aligned[128];
    char buffer[path.padding];
    KEEP(aligned);
    KEEP(buffer);
    go_on(step);
    KEEP(buffer);
}

static int compare(const void *step, const void *other) {
    go_on(*(int *)step);
    return step < other;
}

FRAME void sorting(int step) {
    int steps[] = {step, step};
    qsort(steps, 2, sizeof *steps, compare);
}

static void on_signal(int number) {
    go_on(handler_step);
    KEEP(number);
}

FRAME void signalled(int step) {
    handler_step = step;
    raise(SIGUSR1);
    KEEP(step);
}

__attribute__((always_inline)) static inline void go_on(int step) {
    static void (*const next[KINDS])(int) = {plain,     twin,    large,    variable,
                                             realigned, sorting, signalled};
    if (step < path.length) return next[path.kinds[step]](step + 1);
    size_t size = 0;
    for (int i = 0; i < path.length; i++) size = size * (KINDS + 1) + path.kinds[i] + 1;
    void *block = malloc(size);
    KEEP(block);
    free(block);
}

static int count;

static void *wander(void *start) {
    unsigned seed = (unsigned)(size_t)start;
    static char alternate[1 << 20];
    if (seed % 2) sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    for (int i = 0; i < count; i++) {
        path.length = 1 + rand_r(&seed) % LONGEST;
        path.padding = 16 + rand_r(&seed) % 3 * 32;
        /* Most paths share their outer frames with the last. */
        for (int step = rand_r(&seed) % LONGEST; step < LONGEST; step++)
            path.kinds[step] = rand_r(&seed) % KINDS;
        go_on(0);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t seed = atoi(argv[1]);
    count = atoi(argv[2]);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, wander, (void *)(seed + 1));
    wander((void *)seed);
    return pthread_join(thread, NULL);
}
