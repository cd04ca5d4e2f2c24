/* crowd SECONDS: 400 threads wait, while the first loses a block on each pass. The block's address
 * stays behind in a frame that has returned. It says "ready" once all have started. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 400, SIZE = 4000, TRACES = 1 << 16 };

__attribute__((noinline)) static void leave_trace(void *block, size_t pass) {
    void *volatile frame[2 * TRACES];
    frame[pass % TRACES] = block;
    (void)frame;
}

static void *lose(void *unused) {
    for (size_t pass = 0;; pass++, usleep(1000)) leave_trace(memset(malloc(SIZE), 1, SIZE), pass);
    return unused;
}

static void *rest(void *unused) {
    for (;;) pause();
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    for (int i = 0; i <= THREADS; i++) pthread_create(&thread, NULL, i ? rest : lose, NULL);
    puts("ready"), fflush(stdout);
    sleep(count > 1 ? strtol(arguments[1], NULL, 10) : 0);
    _exit(0);
}
