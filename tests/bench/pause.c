/* Builds a heap of linked blocks, then watches the clock until stdin ends, and prints the longest
 * time for which it did not run, in seconds. Usage: pause BLOCKS SIZE */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

void **blocks;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    size_t count = strtoul(argv[1], NULL, 10), size = strtoul(argv[2], NULL, 10);
    uint64_t random = 1;
    blocks = calloc(count, sizeof *blocks);
    /* Each block points to its neighbour and to an earlier one at random. */
    for (size_t i = 0; i < count; i++) {
        void **block = blocks[i] = memset(malloc(size), 1, size);
        random = random * 6364136223846793005U + 1442695040888963407U;
        block[0] = blocks[i ? i - 1 : 0];
        block[1] = blocks[(random >> 33) % (i + 1)];
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for `seep snapshot`, where Yama is on */
    puts("ready");
    fflush(stdout);
    double longest = 0;
    for (double last = now(), time, ended = 0; !ended; last = time) {
        ended = poll(&(struct pollfd){0, POLLIN}, 1, 1);
        if ((time = now()) - last > longest) longest = time - last;
    }
    printf("%.3f\n", longest);
    return 0;
}
