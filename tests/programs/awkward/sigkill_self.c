/* Allocates in a thread that then sleeps, allocates and frees in the main thread, and at once
 * sends itself SIGKILL.
 * EXPECT: leak_in_idle_thread 5000
 * EXPECT: leak_last_moment 12300
 * EXPECT: freed_last_moment 0
 * EXIT: signal 9
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t allocated;

SITE void leak_in_idle_thread(void) { KEEP(malloc(5000)); }
SITE void leak_last_moment(void) { KEEP(malloc(123)); }
SITE void *freed_last_moment(void) {
    void *p = malloc(9999);
    KEEP(p);
    return p;
}

static void *idle(void *arg) {
    leak_in_idle_thread();
    sem_post(&allocated);
    sleep(10);
    return arg;
}

int main(void) {
    pthread_t t;
    void *p = freed_last_moment();
    sem_init(&allocated, 0, 0);
    CHECK(pthread_create(&t, NULL, idle, NULL) == 0);
    sem_wait(&allocated);
    CHECK(write(1, "ok\n", 3) == 3);
    for (int i = 0; i < 100; i++) leak_last_moment();
    free(p);
    kill(getpid(), SIGKILL);
    return 1;
}
