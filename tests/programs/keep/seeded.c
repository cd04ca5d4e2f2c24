/* Usage: seeded SEED
 *
 * The seed chooses its threads, its forks, whether it marks, and how it leaks, if at all. Every run
 * with one seed makes the same calls, so two traces of it must have the same totals. */
#include "seep.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline))

enum { ROUNDS = 600, STEPS = 400, SLOTS = 2000, MOST_THREADS = 3, PAGE = 4096 };
enum { LEAKS_NOT, LEAKS_BLOCKS, LEAKS_LATE, LEAKS_BUFFER, LEAKS_MAPPINGS, LEAK_KINDS };

typedef struct {
    uint64_t dice;
    int number;
    void *slots[SLOTS], *mapping, *buffer;
} Worker;

static int leak, marks;
static Worker workers[MOST_THREADS];
static void *volatile sink;
static void *handed_over; /* whichever thread comes next frees it */

static uint32_t roll(uint64_t *dice, uint32_t sides) {
    *dice = *dice * 6364136223846793005U + 1442695040888963407U;
    return (*dice >> 33) % sides;
}

SITE void site_replace(void **slot, size_t size) { free(*slot), sink = *slot = malloc(size); }
SITE void site_resize(void **slot, size_t size) { sink = *slot = realloc(*slot, size); }
SITE void site_hand_over(void) {
    free(__atomic_exchange_n(&handed_over, malloc(77), __ATOMIC_ACQ_REL));
}
SITE void site_lose(size_t size) { sink = malloc(size); }
SITE void site_append(void **buffer, size_t size) { sink = *buffer = realloc(*buffer, size); }

SITE void site_brief(size_t size) {
    void *volatile block = malloc(size);
    free(block);
}

SITE void site_map(void **mapping) {
    if (*mapping) munmap(*mapping, PAGE);
    sink = *mapping = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void step(Worker *worker) {
    void **slot = &worker->slots[roll(&worker->dice, SLOTS)];
    uint32_t kind = roll(&worker->dice, 100), size = 1 + roll(&worker->dice, 500);
    if (kind < 60)
        site_replace(slot, size);
    else if (kind < 70)
        site_resize(slot, size);
    else if (kind < 94)
        site_brief(size);
    else if (kind < 99)
        site_hand_over();
    else
        site_map(&worker->mapping);
}

static void *work(void *own) {
    Worker *worker = own;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < STEPS; i++) step(worker);
        if (leak == LEAKS_BLOCKS || (leak == LEAKS_LATE && round > ROUNDS / 3)) site_lose(1000);
        if (leak == LEAKS_BUFFER) site_append(&worker->buffer, (size_t)1000 * (round + 1));
        if (leak == LEAKS_MAPPINGS) site_map(&(void *){NULL});
        if (marks && worker->number == 0) seep_mark("round");
        usleep(2000);
    }
    return NULL;
}

int main(int count, char **arguments) {
    uint64_t seed = count > 1 ? strtoull(arguments[1], NULL, 10) : 1, dice = seed;
    leak = (int)(seed % LEAK_KINDS), marks = (int)roll(&dice, 2);
    int threads = 1 + (int)roll(&dice, MOST_THREADS), forks = (int)roll(&dice, 3);
    for (int i = 1; i <= forks; i++)
        if (fork() == 0) {
            dice += i, marks = 0;
            break;
        }
    pthread_t others[MOST_THREADS];
    for (int i = 0; i < threads; i++) workers[i].dice = roll(&dice, 1 << 30), workers[i].number = i;
    for (int i = 1; i < threads; i++) pthread_create(&others[i], NULL, work, &workers[i]);
    work(workers);
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
    while (wait(NULL) > 0) continue;
    return 0;
}
