/* The site that allocates is not the one that keeps. Each iteration read_frame() makes 256 KiB,
 * kept only by a small record from note_event(), which the global event_log holds; lose_pair()
 * drops two 500-byte blocks that point at each other. What is reachable is freed before exit.
 * Usage: holders [ITERATIONS] */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static

void seep_mark(const char *label) __attribute__((weak));

typedef struct {
    long id;
    char *pixels;
} event;

event **event_log;
static int logged;

/* Returns a pointer into the block, as aligned array libraries do. */
SITE char *read_frame(void) { return (char *)memset(malloc(256 << 10), 1, 256 << 10) + 64; }

SITE void note_event(char *pixels) {
    event *record = malloc(sizeof *record);
    *record = (event){logged, pixels};
    event_log[logged++] = record;
}

SITE void lose_pair(void) {
    void **first = calloc(1, 500), **second = calloc(1, 500);
    *first = second, *second = first;
    __asm__ volatile("" : : "r"(first) : "memory");
}

int main(int argc, char **argv) {
    int iterations = argc > 1 ? atoi(argv[1]) : 200;
    event_log = calloc(iterations, sizeof *event_log);
    for (int i = 0; i < iterations; i++) {
        note_event(read_frame());
        lose_pair();
        if (seep_mark) seep_mark("iteration");
        usleep(5000);
    }
    while (logged--) free(event_log[logged]->pixels - 64), free(event_log[logged]);
    free(event_log);
    return 0;
}
