/* Threads allocate, resize, map and free each other's blocks until they are killed. Each keeps a
 * log in a shared file: its totals for completed calls, and the call that it has in flight. Usage:
 * logs_itself LOG */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void *
#define KEPT(p)                                        \
    ({                                                 \
        void *kept = (p);                              \
        __asm__ volatile("" : : "r"(kept) : "memory"); \
        kept;                                          \
    })

enum { THREADS = 4, SLOTS = 3000, PAGE = 4096 };
enum { BY_MALLOC, BY_CALLOC, BY_REALLOC, BY_MMAP, SITES };

typedef struct {
    int64_t site, size; /* size 0 for none */
} Change;

typedef struct {
    int64_t live[SITES], calls[SITES];
    Change releasing, acquiring;
} State;

/* A state is written beside the current one, and then made current with one store. */
typedef struct {
    int64_t current;
    State states[2];
} Log;

static Change *slots[SLOTS]; /* a block starts with its own site and size */

SITE by_malloc(size_t size) { return KEPT(malloc(size)); }
SITE by_calloc(size_t size) { return KEPT(calloc(1, size)); }
SITE by_realloc(void *block, size_t size) { return KEPT(realloc(block, size)); }
SITE by_mmap(size_t size) {
    return KEPT(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void publish(Log *log, const State *state) {
    log->states[!log->current] = *state;
    __atomic_store_n(&log->current, !log->current, __ATOMIC_SEQ_CST);
}

/* Makes one call, which releases `old`, acquires a block, or both. */
static Change *call(Log *log, Change *old, Change wanted) {
    State state = log->states[log->current];
    state.releasing = old ? *old : (Change){0};
    state.acquiring = wanted;
    publish(log, &state);
    Change *block = NULL;
    if (!wanted.size && state.releasing.site == BY_MMAP)
        munmap(old, state.releasing.size);
    else if (!wanted.size)
        free(old);
    else
        block = wanted.site == BY_MALLOC    ? by_malloc(wanted.size)
                : wanted.site == BY_CALLOC  ? by_calloc(wanted.size)
                : wanted.site == BY_REALLOC ? by_realloc(old, wanted.size)
                                            : by_mmap(wanted.size);
    state.live[state.releasing.site] -= state.releasing.size;
    state.live[wanted.site] += wanted.size;
    state.calls[wanted.site] += wanted.size > 0;
    state.releasing = state.acquiring = (Change){0};
    publish(log, &state);
    if (block) *block = wanted;
    return block;
}

static void *work(void *log) {
    static unsigned threads;
    for (unsigned seed = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);;) {
        /* Half of the blocks die young, in a few slots. */
        Change **slot = &slots[rand_r(&seed) % (rand_r(&seed) % 2 ? SLOTS : 8)];
        Change *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
        int64_t size = 16 + rand_r(&seed) % 2000, choice = rand_r(&seed) % 64;
        if (!block)
            block = call(log, NULL,
                         choice ? (Change){choice % 2, size}
                                : (Change){BY_MMAP, (size % 3 + 1) * PAGE});
        else
            block = call(log, block,
                         choice < 16 && block->site != BY_MMAP ? (Change){BY_REALLOC, size}
                                                               : (Change){0});
        if (block && (block = __atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL)))
            call(log, block, (Change){0});
    }
    return NULL;
}

int main(int count, char **arguments) {
    int file = open(arguments[count - 1], O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (ftruncate(file, THREADS * sizeof(Log)) != 0) return 1;
    Log *logs = mmap(NULL, THREADS * sizeof(Log), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6) return 1;
    pthread_t thread;
    for (int i = 1; i < THREADS; i++) pthread_create(&thread, NULL, work, &logs[i]);
    work(logs);
}
