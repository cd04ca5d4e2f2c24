/* Keeps 20,000 bytes of each iteration in blocks of 200, among ten times as many that it frees.
 * Usage: known_leak [KEPT_BLOCKS] */
#include "seep.h"

#include <stdlib.h>

static void *volatile last;

__attribute__((noinline, noipa)) static void keep(void) { last = malloc(200); }

int main(int argc, char **argv) {
    int kept = argc > 1 ? atoi(argv[1]) : 100;
    for (int iteration = 0; iteration < 400; iteration++) {
        for (int i = 0; i < 1000; i++) {
            free(last = malloc(100 + i));
            if (i < kept) keep();
        }
        seep_mark(NULL);
    }
    return 0;
}
