/* A service that is hard to judge by its size: 200 MB of start-up data, a cache that fills and then
 * evicts, and threads that allocate at their own pace. Unless mended, it loses 64 bytes a request.
 * Usage: noisy_service leaky|mended SEED */
#include <pthread.h>
#include <seep.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static

enum { TABLES = 2000, CACHE_SLOTS = 512, THREADS = 3, IN_FLIGHT = 64, REQUESTS = 400 };

static void *volatile tables[TABLES], *volatile cache[CACHE_SLOTS], *volatile receipt;
static atomic_int stopping;

SITE void load_tables(void) {
    for (int i = 0; i < TABLES; i++) tables[i] = memset(malloc(100000), i, 100000);
}

SITE void remember(unsigned *seed) {
    static unsigned next;
    free(cache[next % CACHE_SLOTS]);
    cache[next++ % CACHE_SLOTS] = malloc(500 + rand_r(seed) % 8000);
}

SITE void *chatter(void *first_seed) {
    unsigned seed = (unsigned)(size_t)first_seed;
    void *volatile held[IN_FLIGHT] = {0};
    while (!stopping) {
        for (int burst = rand_r(&seed) % 40; burst--;) {
            int slot = rand_r(&seed) % IN_FLIGHT;
            free(held[slot]);
            held[slot] = rand_r(&seed) % 3 ? malloc(16 << rand_r(&seed) % 13) : NULL;
        }
        usleep(rand_r(&seed) % 2000);
    }
    for (int slot = 0; slot < IN_FLIGHT; slot++) free(held[slot]);
    return NULL;
}

SITE void serve(int mended, unsigned *seed) {
    for (int i = 0; i < 4; i++) remember(seed);
    receipt = malloc(64); /* the leak */
    if (mended) free(receipt);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    unsigned seed = (unsigned)strtoul(argv[2], NULL, 10);
    load_tables();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, chatter, (void *)(size_t)rand_r(&seed));
    for (int i = 0; i < REQUESTS; i++) {
        serve(strcmp(argv[1], "mended") == 0, &seed);
        seep_mark("request");
        usleep(1000);
    }
    stopping = 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
