/* Four threads swap blocks through shared slots, so most are freed by another thread and their
 * addresses come straight back. Now and then a thread keeps a block of the same size.
 * EXPECT: leak_between 819200
 * EXPECT: passed_around 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 50000, SLOTS = 4 };
static void *_Atomic slot[SLOTS];

SITE void *passed_around(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    return p;
}
SITE void leak_between(size_t n) { KEEP(malloc(n)); }

static void *work(void *arg) {
    for (int i = 0; i < ROUNDS; i++) {
        /* 2000 bytes is too big for the per-thread cache: any thread may get the address next. */
        free(atomic_exchange(&slot[i % SLOTS], passed_around(i & 1 ? 48 : 2000)));
        if (i % 500 == 0) {
            leak_between(48);
            leak_between(2000);
        }
    }
    return arg;
}

int main(void) {
    pthread_t t[THREADS];
    mallopt(M_ARENA_MAX, 1);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&t[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(t[i], NULL);
    for (int i = 0; i < SLOTS; i++) free(slot[i]);
    puts("ok");
    return 0;
}
