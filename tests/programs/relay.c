/* Five stages, one after another, each keep 1000 bytes an iteration through the same function. A
 * table fills through that function too, far faster, and only at the start. */
#include "seep.h"

#include <stdlib.h>

#define SITE __attribute__((noinline, noipa)) static void

static void *volatile kept[1000];
static volatile int count;

SITE remember(size_t size) { kept[count] = malloc(size); }

#define CALLER(name, size) \
    SITE name(void) {      \
        remember(size);    \
        count++;           \
    }
CALLER(fill_table, 100000)
CALLER(stage_1, 1000)
CALLER(stage_2, 1000)
CALLER(stage_3, 1000)
CALLER(stage_4, 1000)
CALLER(stage_5, 1000)

int main(void) {
    static void (*const stages[])(void) = {stage_1, stage_2, stage_3, stage_4, stage_5};
    for (int i = 0; i < 500; i++) {
        if (i < 50) fill_table();
        stages[i / 100]();
        seep_mark(NULL);
    }
    return 0;
}
