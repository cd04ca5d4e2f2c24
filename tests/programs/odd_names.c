/* Grows by 1000 bytes per iteration, under a function, a file, a pool and a mark label whose names
 * hold what HTML, massif and folded stacks treat specially. */
#include <seep.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;
static char pool[100];

static void odd(void) __asm__("\"<img src=x onerror=alert(3)>;#' 12\"");

int main(void) {
    for (int i = 0; i < 100; i++) {
        odd();
        seep_pool_alloc("<b>;#\033", pool + i, 1);
        seep_mark("<\057script><img src=x onerror=alert(4)>\033\377");
        usleep(1000);
    }
    return 0;
}

#line 1 "<img src=x onerror=alert(5)>;#\"\033[31m\377.c"
__attribute__((noinline)) static void odd(void) { kept = malloc(1000); }
