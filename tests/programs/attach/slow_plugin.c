/* Its constructor waits for a thread, which waits for the end of the input. */
#include <pthread.h>
#include <unistd.h>

static void *wait_for_input(void *unused) {
    return write(1, "\n", 1) + read(0, &(char){0}, 1) ? unused : NULL;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, wait_for_input, NULL) == 0) pthread_join(thread, NULL);
}
