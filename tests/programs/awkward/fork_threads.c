/* Forks 40 children while three threads allocate. Each child frees its copy of a block that the
 * parent keeps, keeps 1000 bytes of its own and calls exit.
 * EXPECT: leak_in_parent 4321
 * EXPECT: leak_in_child 40000
 * EXPECT: churn 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop, running;

SITE void *leak_in_parent(void) {
    void *p = malloc(4321);
    KEEP(p);
    return p;
}
SITE void leak_in_child(void) { KEEP(malloc(1000)); }
SITE void churn(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    free(p);
}

static void *work(void *arg) {
    running++;
    for (int i = 0; i < 1000000 && !stop; i++) churn(16 + i % 3000);
    return arg;
}

int main(void) {
    pthread_t t[3];
    pid_t child[40];
    void *inherited = leak_in_parent();
    for (int i = 0; i < 3; i++) CHECK(pthread_create(&t[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 5000 && running < 3; i++) usleep(100);
    for (int i = 0; i < 40; i++) {
        CHECK((child[i] = fork()) >= 0);
        if (child[i] == 0) {
            alarm(10); /* a stuck child does not stay behind */
            free(inherited);
            leak_in_child();
            exit(0);
        }
    }
    stop = 1;
    for (int i = 0; i < 3; i++) pthread_join(t[i], NULL);
    for (int i = 0; i < 40; i++) {
        int status;
        CHECK(waitpid(child[i], &status, 0) == child[i] && status == 0);
    }
    puts("ok");
    return 0;
}
