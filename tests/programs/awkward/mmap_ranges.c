/* Cuts pieces out of anonymous mappings, resizes them, maps over them with MAP_FIXED and unmaps
 * across several at once. Sizes are in units of 64 KiB.
 * EXPECT: map_trimmed 655360
 * EXPECT: map_grown 524288
 * EXPECT: map_shrunk 65536
 * EXPECT: map_underneath 327680
 * EXPECT: map_on_top 196608
 * EXPECT: map_failed_unmap 131072
 * EXPECT: map_swept 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { U = 65536 };
#define MAP(at, units, flags)                                          \
    ({                                                                 \
        char *m_ = mmap(at, (units)*U, PROT_READ | PROT_WRITE,         \
                        MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0); \
        CHECK(m_ != MAP_FAILED);                                       \
        m_;                                                            \
    })

SITE void map_trimmed(void) {
    char *m = MAP(NULL, 16, 0);
    CHECK(munmap(m, 2 * U) == 0 && munmap(m + 6 * U, 3 * U) == 0);
    CHECK(munmap(m + 15 * U, U - 1) == 0); /* the length is rounded up to a page */
}

SITE void map_grown(void) {
    char *m = MAP(NULL, 2, 0);
    m[0] = 5;
    m = mremap(m, 2 * U, 8 * U, MREMAP_MAYMOVE);
    CHECK(m != MAP_FAILED && m[0] == 5);
}

SITE void map_shrunk(void) {
    char *m = MAP(NULL, 4, 0);
    CHECK(mremap(m, 4 * U, U, 0) == m);
}
SITE char *map_underneath(void) { return MAP(NULL, 8, 0); }
SITE void map_on_top(char *at) { CHECK(MAP(at, 3, MAP_FIXED) == at); }
SITE void map_failed_unmap(void) { CHECK(munmap(MAP(NULL, 2, 0) + 1, U) == -1); }

SITE void map_swept(void) {
    char *m = MAP(NULL, 6, 0), *other = MAP(NULL, 1, 0);
    MAP(m + U, 1, MAP_FIXED);
    CHECK(mremap(other, U, U, MREMAP_MAYMOVE | MREMAP_FIXED, m + 4 * U) == m + 4 * U);
    CHECK(munmap(m, 6 * U) == 0);
}

int main(void) {
    map_trimmed();
    map_grown();
    map_shrunk();
    map_on_top(map_underneath() + 2 * U);
    map_failed_unmap();
    map_swept();
    puts("ok");
    return 0;
}
