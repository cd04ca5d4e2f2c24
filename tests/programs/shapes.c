/* Eleven memory shapes in one loop. A function named grows_* keeps more the
 * longer the loop runs; one named bounded_* does not. Everything reachable is
 * freed before main returns, so a check at exit sees only grows_lost.
 * Usage: shapes [ITERATIONS [marks]]   ("marks" calls seep_mark each iteration) */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

void seep_mark(const char *label) __attribute__((weak));

typedef struct node {
    struct node *next;
} node;

__attribute__((always_inline)) static inline void push(node **list, size_t size) {
    node *block = malloc(size);
    block->next = *list;
    *list = block;
}

static void drop_all(node **list) {
    for (node *next; *list; *list = next) {
        next = (*list)->next;
        free(*list);
    }
}

static node *reachable, *bursts, *under_noise, *noise, *base, *warm, *garbage, *step;
static void *cache[256], *vector;
static size_t vector_capacity;

/* 64 bytes per iteration. */
SITE grows_lost(void) { KEEP(malloc(64)); }

/* 4096 bytes per iteration. */
SITE grows_reachable(void) { push(&reachable, 4096); }

/* 1000 bytes per iteration on average. */
SITE grows_in_bursts(int i) {
    if (i % 25 == 0) push(&bursts, 25000);
}

/* One block that doubles: 512 bytes per iteration are needed. */
SITE grows_by_doubling(int i) {
    if ((size_t)(i + 1) * 512 <= vector_capacity) return;
    vector_capacity = vector_capacity ? vector_capacity * 2 : 512;
    vector = realloc(vector, vector_capacity);
}

/* One site: a sawtooth 200 kB high whose floor rises 2000 bytes per iteration. */
SITE grows_under_sawtooth(int i) {
    if (i % 20 == 0) drop_all(&noise);
    for (volatile int k = 0; k < 6; k++) push(k ? &noise : &under_noise, 2000);
}

SITE bounded_big_base(int i) {
    if (i == 0) push(&base, 200 << 20);
}

SITE bounded_warm_up(int i, int iterations) {
    if (i < iterations / 5) push(&warm, 100000);
}

SITE bounded_cache(void) {
    for (volatile int k = 0; k < 8; k++) {
        void **slot = &cache[rand() % 256];
        free(*slot);
        *slot = malloc(1000 + rand() % 9000);
    }
}

SITE bounded_sawtooth(int i) {
    if (i % 40 == 0) drop_all(&garbage);
    push(&garbage, 50000);
}

SITE bounded_single_step(int i, int iterations) {
    if (i == iterations * 6 / 10) push(&step, 30 << 20);
}

SITE bounded_temporaries(void) {
    for (int k = 0; k < 200; k++) {
        void *block = malloc(32 + k);
        KEEP(block);
        free(block);
    }
}

int main(int argc, char **argv) {
    int iterations = argc > 1 ? atoi(argv[1]) : 400;
    int marks = argc > 2 && strcmp(argv[2], "marks") == 0 && seep_mark;
    for (int i = 0; i < iterations; i++) {
        grows_lost();
        grows_reachable();
        grows_in_bursts(i);
        grows_by_doubling(i);
        grows_under_sawtooth(i);
        bounded_big_base(i);
        bounded_warm_up(i, iterations);
        bounded_cache();
        bounded_sawtooth(i);
        bounded_single_step(i, iterations);
        bounded_temporaries();
        if (marks) seep_mark("iteration");
        usleep(3000);
    }
    node **lists[] = {&reachable, &bursts, &under_noise, &noise, &base, &warm, &garbage, &step};
    for (size_t k = 0; k < sizeof lists / sizeof *lists; k++) drop_all(lists[k]);
    for (int k = 0; k < 256; k++) free(cache[k]);
    free(vector);
    return 0;
}
