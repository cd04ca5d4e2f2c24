/* Keeps one block from each of glibc's less common allocation functions.
 * EXPECT: leak_calloc 350
 * EXPECT: leak_reallocarray 600
 * EXPECT: leak_posix_memalign 701
 * EXPECT: leak_aligned_alloc 1024
 * EXPECT: leak_memalign 903
 * EXPECT: leak_valloc 1005
 * EXPECT: leak_pvalloc 65536
 * EXPECT: leak_strdup 12
 * EXPECT: failed_calls 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile size_t too_big = PTRDIFF_MAX;
static const char *volatile text = "eleven char";

SITE void leak_calloc(void) { KEEP(calloc(7, 50)); }
SITE void leak_reallocarray(void) { KEEP(reallocarray(NULL, 20, 30)); }
SITE void leak_posix_memalign(void) {
    void *p;
    CHECK(posix_memalign(&p, 64, 701) == 0);
    KEEP(p);
}
SITE void leak_aligned_alloc(void) { KEEP(aligned_alloc(512, 1024)); }
SITE void leak_memalign(void) { KEEP(memalign(128, 903)); }
SITE void leak_valloc(void) { KEEP(valloc(1005)); }
SITE void leak_pvalloc(void) { KEEP(pvalloc(65536)); }
SITE void leak_strdup(void) { KEEP(strdup(text)); }

SITE void failed_calls(void) {
    void *p = &p;
    CHECK(posix_memalign(&p, 3, 100) == EINVAL);
    p = calloc(too_big, 4);
    KEEP(p);
    CHECK(p == NULL);
}

int main(void) {
    leak_calloc();
    leak_reallocarray();
    leak_posix_memalign();
    leak_aligned_alloc();
    leak_memalign();
    leak_valloc();
    leak_pvalloc();
    leak_strdup();
    failed_calls();
    puts("ok");
    return 0;
}
