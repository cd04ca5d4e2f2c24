/* Slowly fills one large array, and then runs a healthy loop for longer. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 100, STEP = 1 << 20, STEPS_PER_CPU_SECOND = 400 };

int main(void) {
    char *volatile array = malloc((size_t)STEPS * STEP);
    for (size_t i = 0; i < STEPS; i++) {
        memset(array + i * STEP, 1, STEP);
        while ((size_t)clock() * STEPS_PER_CPU_SECOND < i * CLOCKS_PER_SEC) continue;
    }
    for (int i = 0; i < 700; i++) {
        void *volatile scratch = malloc(100);
        free(scratch);
        usleep(1000);
    }
    free(array);
    return 0;
}
