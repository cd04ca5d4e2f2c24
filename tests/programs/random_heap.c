/* Makes seeded random heap calls, and prints its own books: the live bytes at each mark, then its
 * peak, calls and allocated bytes. Most blocks die young, and spikes rise and fall between marks.
 * Usage: random_heap SEED */
#include "seep.h"

#include <stdio.h>
#include <stdlib.h>

enum { MARKS = 12, STEPS = 20000, SLOTS = 4000, YOUNG = 8 };

static struct {
    void *block;
    size_t size;
} slots[SLOTS];
static size_t live, peak, calls, allocated;

__attribute__((noinline, noipa)) static void set_slot(int slot, size_t size, int resize) {
    if (!resize || !size) {
        free(slots[slot].block);
        slots[slot].block = NULL;
    }
    if (size) slots[slot].block = resize ? realloc(slots[slot].block, size) : malloc(size);
    live += size - slots[slot].size;
    slots[slot].size = size;
    calls += size > 0, allocated += size;
    if (live > peak) peak = live;
}

int main(int argc, char **argv) {
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    srand(argc > 1 ? atoi(argv[1]) : 1);
    for (int mark = 0; mark < MARKS; mark++) {
        for (int step = 0; step < STEPS; step++) {
            size_t size = rand() % 3 ? rand() % (rand() % 500 ? 300 : 200000) : 0;
            set_slot(rand() % (rand() % 20 ? YOUNG : SLOTS), size, rand() % 4 == 0);
            if (rand() % 5000) continue;
            int first = rand() % (SLOTS - 100), count = rand() % 100;
            for (int i = 0; i < count; i++) set_slot(first + i, 60000, 0);
            for (int i = 0; i < count; i++) set_slot(first + i, 0, 0);
        }
        seep_mark(NULL);
        printf("%zu ", live);
    }
    printf("%zu %zu %zu\n", peak, calls, allocated);
    return 0;
}
