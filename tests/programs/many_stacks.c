/* 2^LEVELS distinct stacks, each of which keeps 16 bytes in every round, beside one stack that
 * keeps 4096 bytes in every step. Nothing is freed. Usage: many_stacks LEVELS ROUNDS */
#include <seep.h>
#include <stdlib.h>

#define SITE __attribute__((noinline)) static void
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

enum { STEPS_PER_ROUND = 16 };

SITE descend(unsigned path, int levels);

SITE turn_left(unsigned path, int levels) {
    descend(path, levels);
    KEEP(0);
}

SITE turn_right(unsigned path, int levels) {
    descend(path, levels);
    KEEP(1);
}

SITE descend(unsigned path, int levels) {
    if (levels)
        (path & 1 ? turn_left : turn_right)(path >> 1, levels - 1);
    else
        KEEP(malloc(16));
}

SITE keep_large(void) { KEEP(malloc(4096)); }

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int levels = atoi(argv[1]), steps = atoi(argv[2]) * STEPS_PER_ROUND;
    for (int step = 0; step < steps; step++) {
        for (unsigned path = step % STEPS_PER_ROUND; path < 1u << levels; path += STEPS_PER_ROUND)
            descend(path, levels);
        keep_large();
        seep_mark("step");
    }
    return 0;
}
