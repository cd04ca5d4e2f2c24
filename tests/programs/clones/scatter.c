/* scatter SEED [corrupt]: four threads make and free blocks of all sizes, and then wait. So the
 * allocator's caches and bins are all in use. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, SLOTS = 5000, STEPS = 60000 };

void *volatile blocks[THREADS][SLOTS];
static pthread_barrier_t done;
static unsigned seed;

static void *scatter(void *number) {
    void *volatile *own = blocks[(long)number];
    unsigned state = seed + (unsigned)(long)number;
    for (int step = 0; step < STEPS; step++) {
        int slot = rand_r(&state) % SLOTS, kind = rand_r(&state) % 400;
        size_t size = 1 + rand_r(&state) % (!kind        ? 600000
                                            : kind < 20  ? 20000
                                            : kind < 200 ? 1100
                                                         : 120);
        free(own[slot]);
        own[slot] = kind % 3 == 1 ? NULL : kind % 50 == 2 ? aligned_alloc(256, size) : malloc(size);
        for (size_t i = 0; own[slot] && i < size && i < 2000; i++)
            ((char *)own[slot])[i] = (char)(kind % 2 ? 0 : rand_r(&state));
    }
    for (int slot = 0; slot < SLOTS / 4; slot++) free(own[slot]), own[slot] = NULL;
    pthread_barrier_wait(&done);
    if (number) pause();
    return NULL;
}

/* Writes over the heads of some chunks, as an overflow would. */
static void corrupt(void) {
    for (int slot = 0; slot < SLOTS; slot += 7)
        if (blocks[0][slot]) memset((char *)blocks[0][slot] - 8, rand_r(&seed), 8);
}

int main(int argc, char **argv) {
    seed = (unsigned)strtol(argv[1], NULL, 10);
    pthread_barrier_init(&done, NULL, THREADS);
    for (long i = 1; i < THREADS; i++) pthread_create(&(pthread_t){0}, NULL, scatter, (void *)i);
    scatter(NULL);
    if (argc > 2) corrupt();
    if (write(1, "ready\n", 6) < 0 || read(0, &(char){0}, 1) < 0) return 1;
    _exit(0);
}
