/* Runs 3000 short threads. Each has a key destructor that frees, allocates and re-arms itself, so
 * it runs in all four destructor rounds, the last thing the thread does.
 * EXPECT: leak_in_thread 72000
 * EXPECT: leak_in_destructor 96000
 * EXPECT: thread_state 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_key_t key;

SITE void leak_in_thread(void) { KEEP(malloc(24)); }
SITE void leak_in_destructor(void) { KEEP(malloc(8)); }
SITE int *thread_state(int round) {
    int *p = malloc(100);
    *p = round;
    KEEP(p);
    return p;
}

static void destroy(void *state) {
    int round = *(int *)state;
    leak_in_destructor();
    free(state);
    if (round < 4) pthread_setspecific(key, thread_state(round + 1));
}

static void *work(void *use_exit) {
    pthread_setspecific(key, thread_state(1));
    leak_in_thread();
    if (use_exit) pthread_exit(NULL);
    return NULL;
}

int main(void) {
    CHECK(pthread_key_create(&key, destroy) == 0);
    for (int batch = 0; batch < 375; batch++) {
        pthread_t t[8];
        for (int i = 0; i < 8; i++)
            CHECK(pthread_create(&t[i], NULL, work, i & 1 ? &key : NULL) == 0);
        for (int i = 0; i < 8; i++) pthread_join(t[i], NULL);
    }
    puts("ok");
    return 0;
}
