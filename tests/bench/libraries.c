/* Loads the libraries that it is given, and then allocates. It answers each SIGUSR1 with its
 * longest stall since the last, in milliseconds. It has one thread, so that is the one that seep
 * borrows. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t is_asked = 1;

static void on_signal(int signal) { is_asked = signal; }

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

int main(int count, char **arguments) {
    while (--count)
        if (!dlopen(arguments[count], RTLD_NOW)) return puts(dlerror()), 1;
    signal(SIGUSR1, on_signal);
    for (double longest = 0, last = milliseconds(), now;; last = now) {
        void *volatile block = malloc(100);
        free(block);
        usleep(100);
        now = milliseconds();
        if (now - last > longest) longest = now - last;
        if (is_asked) printf("%.1f\n", longest), fflush(stdout), longest = is_asked = 0;
    }
}
