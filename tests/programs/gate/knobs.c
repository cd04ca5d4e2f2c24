/* Leaks what its arguments say in each of 40 iterations, and has a 5 MB spike before them.
 *   first=N second=N mapped=N pooled=N   bytes from each of four places
 *   copied=1                             a string, through strdup
 *   iterations=N marks=0 pause=US status=N
 * Built with -DEDITED it has more code, other lines and other inlining. */
#include <seep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef EDITED
#define SITE __attribute__((always_inline)) static inline
#line 500
__attribute__((constructor)) static void unrelated(void) { setenv("EDITED", "1", 1); }
#else
#define SITE __attribute__((noinline)) static
#endif

static void *volatile last;
static const char *volatile word = "a word";
static char **arguments;

static long knob(const char *name, long otherwise) {
    size_t length = strlen(name);
    for (char **at = arguments; *at; at++)
        if (!strncmp(*at, name, length) && (*at)[length] == '=')
            return strtol(*at + length + 1, NULL, 10);
    return otherwise;
}

SITE void spike(void) { free(last = malloc(5000000)); }
SITE void first_leak(long size) { last = malloc(size); }
SITE void second_leak(long size) { last = calloc(1, size); }
SITE void copy_word(void) { last = strdup(word); }
SITE void map_pages(long size) {
    last = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE void step(long i) {
    static char rows[100000];
    if (knob("first", 0)) first_leak(knob("first", 0));
    if (knob("second", 0)) second_leak(knob("second", 0));
    if (knob("copied", 0)) copy_word();
    if (knob("mapped", 0)) map_pages(knob("mapped", 0));
    if (knob("pooled", 0)) seep_pool_alloc("rows", rows + i, knob("pooled", 0));
    if (knob("marks", 1)) seep_mark("step");
    usleep(knob("pause", 100));
}

int main(int argc, char **argv) {
    (void)argc;
    arguments = argv + 1;
    spike();
    for (long i = 0; i < knob("iterations", 40); i++) step(i);
    return (int)knob("status", 0);
}
