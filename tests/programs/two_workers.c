/* Two processes that keep heap in one function, the child twice as much as the parent. Each keeps
 * 1 MB in `early` during the first half of its loop, and 2 MB in `late` during the second. The
 * parent also grows two pools and a mapping. Nothing is freed. */
#include <seep.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

enum { ITERATIONS = 100 };

SITE always(size_t size) { KEEP(malloc(size)); }
SITE early(void) { KEEP(malloc(20000)); }
SITE late(void) { KEEP(malloc(40000)); }

SITE map_page(void) {
    KEEP(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE fill_pools(int i) {
    static char rows[ITERATIONS][300], names[ITERATIONS][7];
    seep_pool_alloc("rows", rows[i], sizeof *rows);
    seep_pool_alloc("names", names[i], sizeof *names);
    KEEP(rows);
}

int main(void) {
    pid_t child = fork();
    for (int i = 0; i < ITERATIONS; i++) {
        always(child ? 10000 : 20000);
        (i < ITERATIONS / 2 ? early : late)();
        if (child) {
            map_page();
            fill_pools(i);
            seep_mark(i < ITERATIONS / 2 ? "first half" : "second half");
        }
        usleep(5000);
    }
    return child ? waitpid(child, NULL, 0) != child : 0;
}
