/* Allocation-bound worst case: THREADS threads each make CALLS mallocs through
 * 256 distinct call paths about 24 frames deep. Most blocks die young, one in
 * 64 lives for a while, and leak_one() loses 48 bytes every 1024 calls.
 * Usage: churn [CALLS [THREADS]] */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline, noipa))
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

enum { BRANCH_LEVELS = 8, TRUNK_DEPTH = 12, YOUNG = 16, OLD = 4096, MAX_THREADS = 256 };

static long calls = 5000000;

static void *descend(uint32_t bits, int level);

FRAME static void *left(uint32_t bits, int level) {
    void *block = descend(bits, level);
    KEEP(block);
    return block;
}

FRAME static void *right(uint32_t bits, int level) {
    void *block = descend(bits, level);
    KEEP(block);
    return block;
}

__attribute__((always_inline)) static inline void *descend(uint32_t bits, int level) {
    static void *(*const turn[])(uint32_t, int) = {left, right};
    if (level == BRANCH_LEVELS) return malloc(16 + (bits >> 24));
    return turn[(bits >> level) & 1](bits, level + 1);
}

FRAME static void leak_one(void) { KEEP(malloc(48)); }

FRAME static void work(uint32_t random) {
    void *young[YOUNG] = {0}, *old[OLD] = {0};
    for (long i = 0; i < calls; i++) {
        random ^= random << 13, random ^= random >> 17, random ^= random << 5;
        void **slot = i % 64 ? &young[i % YOUNG] : &old[(random >> 8) % OLD];
        free(*slot);
        *slot = descend(random, 0);
        if (i % 1024 == 0) leak_one();
    }
    for (int i = 0; i < YOUNG; i++) free(young[i]);
    for (int i = 0; i < OLD; i++) free(old[i]);
}

FRAME static void trunk(uint32_t seed, int depth) {
    if (depth)
        trunk(seed, depth - 1);
    else
        work(seed);
    KEEP(seed);
}

static void *thread_main(void *seed) {
    trunk((uint32_t)(uintptr_t)seed, TRUNK_DEPTH);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1) calls = atol(argv[1]);
    int count = argc > 2 ? atoi(argv[2]) : 1;
    if (count < 1 || count > MAX_THREADS) return 2;
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, thread_main, (void *)(uintptr_t)(i + 1))) return 1;
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    printf("leak_one lost %ld bytes\n", (calls + 1023) / 1024 * 48 * count);
    return 0;
}
