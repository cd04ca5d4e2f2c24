/* One loop with mappings that grow, and others that only look as if they did. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <seep.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")
#define MAP(size, access) mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

enum { ITERATIONS = 100, USABLE = PROT_READ | PROT_WRITE };
static const size_t UNIT = 1 << 16;

SITE keeps_a_quarter(void) { munmap((char *)MAP(4 * UNIT, USABLE) + UNIT, 3 * UNIT); }

SITE commits_reserved(int i) {
    static char *arena;
    if (!i) arena = MAP(1UL << 32, PROT_NONE);
    KEEP(mprotect(arena + 2 * UNIT * i, 2 * UNIT, USABLE));
}

SITE remaps_larger(int i) {
    static void *area;
    area =
        i ? mremap(area, 3 * UNIT * i, 3 * UNIT * (i + 1), MREMAP_MAYMOVE) : MAP(3 * UNIT, USABLE);
}

/* Large enough for any allocator to map it. */
SITE large_malloc(void) { KEEP(malloc(64 * UNIT)); }

SITE only_reserves(void) { KEEP(MAP(1 << 24, PROT_NONE)); }
SITE gives_back(void) { KEEP(munmap(MAP(UNIT, USABLE), UNIT)); }
SITE maps_a_file(int file) { KEEP(mmap(NULL, UNIT, PROT_READ, MAP_PRIVATE, file, 0)); }

int main(void) {
    int file = open("/proc/self/exe", O_RDONLY);
    for (int i = 0; i < ITERATIONS; i++) {
        keeps_a_quarter();
        commits_reserved(i);
        remaps_larger(i);
        large_malloc();
        only_reserves();
        gives_back();
        maps_a_file(file);
        seep_mark(NULL);
    }
    return 0;
}
