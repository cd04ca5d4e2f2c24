/* Allocates and leaves through _exit, so no exit handler or destructor runs.
 * EXPECT: leak_before_exit 7700
 * EXPECT: freed_before_exit 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SITE void leak_before_exit(void) { KEEP(malloc(77)); }
SITE void *freed_before_exit(void) {
    void *p = malloc(8000);
    KEEP(p);
    return p;
}

int main(void) {
    void *p = freed_before_exit();
    CHECK(write(1, "ok\n", 3) == 3);
    for (int i = 0; i < 100; i++) leak_before_exit();
    free(p);
    _exit(0);
}
