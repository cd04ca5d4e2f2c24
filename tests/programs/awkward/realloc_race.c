/* Threads in one arena move blocks with realloc while the others take, and sometimes keep, the
 * addresses just vacated. Also a realloc that fails, one from NULL and one to size zero.
 * EXPECT: leak_vacated 8800000
 * EXPECT: leak_failed_realloc 777
 * EXPECT: leak_grown 300000
 * EXPECT: leak_from_null 55
 * EXPECT: move_and_free 0
 * EXPECT: realloc_to_zero 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 20000, SIZE = 1100 };
static volatile size_t too_big = PTRDIFF_MAX;
static void *volatile nothing;

SITE void leak_vacated(void) { KEEP(malloc(SIZE)); }
SITE void leak_from_null(void) { KEEP(realloc(nothing, 55)); }

SITE void move_and_free(void) {
    char *p = malloc(SIZE), *fence = malloc(SIZE);
    p[0] = 42;
    KEEP(p);
    KEEP(fence);
    p = realloc(p, 4 * SIZE);
    KEEP(p);
    CHECK(p && p[0] == 42);
    free(fence);
    free(p);
}

SITE void leak_failed_realloc(void) {
    void *p = malloc(777);
    KEEP(p);
    CHECK(realloc(p, too_big) == NULL);
}

SITE void leak_grown(void) {
    void *p = malloc(10);
    for (size_t n = 30; n <= 300000; n *= 10) {
        KEEP(p);
        p = realloc(p, n);
    }
    KEEP(p);
}

SITE void realloc_to_zero(void) {
    void *p = malloc(3333);
    KEEP(p);
    CHECK(realloc(p, 0) == NULL); /* glibc frees the block */
}

static void *work(void *arg) {
    for (int i = 0; i < ROUNDS; i++) {
        move_and_free();
        if (i % 10 == 0) leak_vacated();
    }
    return arg;
}

int main(void) {
    pthread_t t[THREADS];
    mallopt(M_ARENA_MAX, 1);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&t[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(t[i], NULL);
    leak_failed_realloc();
    leak_grown();
    leak_from_null();
    realloc_to_zero();
    puts("ok");
    return 0;
}
