/* Grows for all of its brief life, as a preprocessor does. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile tokens;

int main(void) {
    for (int line = 0; line < 20000; line++) {
        void **token = malloc(64);
        *token = tokens;
        tokens = token;
        if (line % 200 == 0) usleep(1000);
    }
    return 0;
}
