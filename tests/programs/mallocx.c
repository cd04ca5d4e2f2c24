/* jemalloc's own interface, mixed with the standard one. Link with -ljemalloc. */
#include <jemalloc/jemalloc.h>
#include <stdlib.h>

#define SITE __attribute__((noinline, noipa)) static void *
#define KEPT(p)                                        \
    ({                                                 \
        void *kept = (p);                              \
        __asm__ volatile("" : : "r"(kept) : "memory"); \
        kept;                                          \
    })

SITE leak_mallocx(void) { return KEPT(mallocx(1000, MALLOCX_ALIGN(256) | MALLOCX_ZERO)); }
SITE leak_rallocx(void *block) { return KEPT(rallocx(block, 50000, 0)); }
SITE leak_xallocx(void *block) { return KEPT(xallocx(block, 1010, 0, 0) >= 1010 ? block : NULL); }
SITE released(void) { return KEPT(mallocx(1000, 0)); }
SITE released_too(void) { return KEPT(malloc(1000)); }

int main(void) {
    void *aligned = leak_mallocx();
    leak_rallocx(released());
    leak_xallocx(released());
    free(released());
    dallocx(released_too(), 0);
    sdallocx(released(), 1000, 0);
    return (size_t)aligned % 256 || sallocx(aligned, 0) < 1000;
}
