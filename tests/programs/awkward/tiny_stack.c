/* Allocates in a thread that has a PTHREAD_STACK_MIN stack and uses 4 KiB of it for a buffer.
 * EXPECT: leak_on_tiny_stack 3300
 * EXPECT: churn 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SITE void leak_on_tiny_stack(void) { KEEP(malloc(33)); }
SITE void churn(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    free(p);
}

static void *work(void *arg) {
    char buffer[4096];
    memset(buffer, 7, sizeof buffer);
    KEEP(buffer);
    for (int i = 0; i < 50000; i++) {
        churn(16 + i % 500);
        if (i % 500 == 0) leak_on_tiny_stack();
    }
    CHECK(buffer[0] == 7);
    return arg;
}

int main(void) {
    pthread_attr_t attr;
    pthread_t t;
    churn(1);
    pthread_attr_init(&attr);
    CHECK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&t, &attr, work, NULL) == 0);
    pthread_join(t, NULL);
    puts("ok");
    return 0;
}
