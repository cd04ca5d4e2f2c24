/* Shrinks an ever larger block to almost nothing, and frees that at once. Nothing is ever kept. */
#include "seep.h"

#include <stdlib.h>

static void *volatile block;

int main(void) {
    for (size_t i = 1; i <= 40; i++) {
        block = malloc(i << 20);
        block = realloc(block, 16);
        free(block);
        seep_mark(NULL);
    }
    for (int i = 0; i < 1000; i++) free(block = malloc(8)); /* so that the ring is flushed */
    return 0;
}
