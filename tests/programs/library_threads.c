/* A library with a thread that works for its caller, or one that works by itself. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

void work(void);
void start_own_work(void);
void pass_time(void);

static void *volatile kept;

static void *keep(void *unused) {
    void **block = malloc(4000);
    *block = kept, kept = block;
    return unused;
}

void work(void) {
    void *volatile task = malloc(10);
    pthread_t thread;
    pthread_create(&thread, NULL, keep, NULL), pthread_join(thread, NULL);
    free(task);
}

static void *keep_for_ever(void *unused) {
    for (;; usleep(500)) keep(NULL);
    return unused;
}

void start_own_work(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, keep_for_ever, NULL), pthread_detach(thread);
}

void pass_time(void) {
    void *volatile task = malloc(10);
    usleep(1000), free(task);
}
