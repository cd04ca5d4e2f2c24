/* A long job: worker processes that churn through many stacks, and leak. The first holds half of
 * all the leaked blocks.
 * Usage: workers PROCESSES CALLS LIVE_BLOCKS   (both in all) */
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa)) static
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

enum { LEVELS = 8, YOUNG = 16, OLD = 4096 };

FRAME void *descend(uint32_t bits, int level) {
    void *block;
    if (level == LEVELS) {
        block = malloc(16 + (bits >> 24));
    } else if (bits >> level & 1) {
        block = descend(bits, level + 1);
        KEEP(level);
    } else {
        block = descend(~bits, level + 1);
    }
    KEEP(block);
    return block;
}

FRAME void leak(void) { KEEP(malloc(24)); }

static void work(uint32_t random, long calls, long leaks) {
    static void *young[YOUNG], *old[OLD];
    for (long i = 0, owed = 0; i < calls; i++) {
        random ^= random << 13, random ^= random >> 17, random ^= random << 5;
        void **slot = i % 64 ? &young[i % YOUNG] : &old[(random >> 8) % OLD];
        free(*slot);
        *slot = descend(random, 0);
        for (owed += leaks; owed >= calls; owed -= calls) leak();
    }
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    long count = atol(argv[1]), calls = atol(argv[2]), live = atol(argv[3]);
    for (long i = 0; i < count; i++) {
        if (i >= sysconf(_SC_NPROCESSORS_ONLN)) wait(NULL);
        if (fork()) continue;
        work(i + 1, calls / count, i ? live / 2 / (count - 1) : live / 2);
        return 0;
    }
    while (wait(NULL) > 0) continue;
    return 0;
}
