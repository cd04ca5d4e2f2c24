/* Recurses 2000 frames deep, holding a block at every level, and keeps one at the bottom.
 * EXPECT: leak_at_bottom 9990
 * EXPECT: held_per_level 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SITE void leak_at_bottom(void) { KEEP(malloc(999)); }
SITE void *held_per_level(void) {
    void *p = malloc(32);
    KEEP(p);
    return p;
}

SITE int descend(int left) {
    int depth = 0;
    void *p = held_per_level();
    if (left)
        depth = 1 + descend(left - 1);
    else
        leak_at_bottom();
    free(p);
    return depth;
}

int main(void) {
    for (int i = 0; i < 10; i++) CHECK(descend(2000) == 2000);
    puts("ok");
    return 0;
}
