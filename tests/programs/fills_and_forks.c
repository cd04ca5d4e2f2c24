/* Quickly fills an array and forks a worker. It then only wakes now and then, to work briefly. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 50, STEP = 1 << 20, WAKINGS = 20, MICROSECONDS = 1500 };

static void work_briefly(void) {
    for (clock_t start = clock(); clock() - start < MICROSECONDS;) continue;
}

int main(void) {
    char *volatile array = malloc((size_t)STEPS * STEP);
    for (size_t i = 0; i < STEPS; i++) memset(array + i * STEP, 1, STEP), work_briefly();
    if (!fork()) {
        for (int i = 0; i < 1200; i++) {
            void *volatile scratch = malloc(100);
            free(scratch);
            usleep(1000);
        }
        _exit(0);
    }
    for (int i = 0; i < WAKINGS; i++) usleep(60000), work_briefly();
    wait(NULL);
    free(array);
    return 0;
}
