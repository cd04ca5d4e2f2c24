/* One thread allocates a block; a second frees it, gets the same address back and hands that over;
 * the first frees it. Seen from the first thread alone, this looks like one short-lived block.
 * EXPECT: first_owner 0
 * EXPECT: second_owner 0
 * EXPECT: leak_at_end 96
 */
#include "awkward.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 2000 };
static sem_t to_second, to_first;
static void *block;

SITE void *first_owner(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    return p;
}
SITE void *second_owner(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    return p;
}
SITE void leak_at_end(void) { KEEP(malloc(96)); }

static size_t size_in(int round) { return 24 + 16 * (round % 50); }

static void *second(void *arg) {
    for (int i = 0; i < ROUNDS; i++) {
        sem_wait(&to_second);
        free(block);
        block = second_owner(size_in(i));
        sem_post(&to_first);
    }
    return arg;
}

int main(void) {
    pthread_t thread;
    sem_init(&to_second, 0, 0);
    sem_init(&to_first, 0, 0);
    if (pthread_create(&thread, NULL, second, NULL)) return 1;
    for (int i = 0; i < ROUNDS; i++) {
        block = first_owner(size_in(i));
        sem_post(&to_second);
        sem_wait(&to_first);
        free(block);
    }
    pthread_join(thread, NULL);
    leak_at_end();
    puts("ok");
    return 0;
}
