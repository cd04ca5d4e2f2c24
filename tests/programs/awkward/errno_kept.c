/* Checks that errno is 0 on entering main, survives successful malloc, calloc, realloc and free
 * (a new thread's first call too), and is ENOMEM after a failed malloc.
 * EXPECT: leak_with_errno 1000
 * EXPECT: cycle 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ERRNO (*(volatile int *)&errno)
static volatile size_t too_big = PTRDIFF_MAX;

SITE void leak_with_errno(void) {
    ERRNO = EDOM;
    KEEP(malloc(500));
    CHECK(ERRNO == EDOM);
}

SITE void cycle(size_t n) {
    ERRNO = EILSEQ;
    void *p = malloc(n), *q = calloc(1, n);
    KEEP(p);
    KEEP(q);
    CHECK(ERRNO == EILSEQ);
    p = realloc(p, 2 * n);
    KEEP(p);
    CHECK(ERRNO == EILSEQ);
    free(p);
    free(q);
    KEEP(0);
    CHECK(ERRNO == EILSEQ);
}

static void *work(void *arg) {
    leak_with_errno();
    for (int i = 0; i < 50000; i++) cycle(i % 5000 ? 16 + i % 900 : 1 << 20);
    ERRNO = 0;
    KEEP(malloc(too_big));
    CHECK(ERRNO == ENOMEM);
    return arg;
}

int main(void) {
    pthread_t t;
    CHECK(ERRNO == 0);
    work(NULL);
    CHECK(pthread_create(&t, NULL, work, NULL) == 0);
    pthread_join(t, NULL);
    puts("ok");
    return 0;
}
