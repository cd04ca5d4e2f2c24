/* A leak among calls that come at random, so that no two sites agree on a count. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile last;

int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < 6000; i++, usleep(100)) {
        if (rand_r(&seed) % 2) free(last = malloc(40));
        if (rand_r(&seed) % 3) free(last = malloc(80));
        if (rand_r(&seed) % 5 == 0) last = malloc(300);
    }
}
