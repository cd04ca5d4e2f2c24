/* Each pass keeps two blocks that it has shrunk. Every 50th waits before it shrinks them. */
#include <stdlib.h>
#include <unistd.h>

enum { PASSES = 600, BUFFER = 4000, MESSAGE = 500, SLOW_EVERY = 50 };

static void *volatile messages[PASSES][2];

int main(void) {
    for (int i = 0; i < PASSES; i++) {
        void *volatile first = malloc(BUFFER), *volatile second = malloc(BUFFER);
        if (i % SLOW_EVERY == 0) usleep(15000);
        messages[i][0] = realloc(first, MESSAGE), messages[i][1] = realloc(second, MESSAGE);
        usleep(1000);
    }
    return 0;
}
