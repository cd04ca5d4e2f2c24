/* Keeps a list of BLOCKS, prints its ID, and then adds to the list until it is killed, while
 * THREADS others allocate now and then. Usage: crowd BLOCKS THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile list;

static void push(size_t size) {
    void **block = calloc(1, size);
    *block = list, list = block;
}

static void *idle(void *unused) {
    for (;; usleep(20000)) {
        void *volatile block = malloc(50);
        free(block);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    for (long i = strtol(argv[1], NULL, 10); i; i--) push(64);
    pthread_t thread;
    for (long i = strtol(argv[2], NULL, 10); i; i--) pthread_create(&thread, NULL, idle, NULL);
    printf("%d\n", getpid()), fflush(stdout);
    for (;; usleep(1000)) push(1000);
}
