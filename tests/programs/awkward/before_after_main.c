/* Allocates before main (from .preinit_array, ahead of every library constructor, and from a
 * constructor) and after it (atexit handler and destructor). Early blocks are resized or freed
 * late. EXPECT: leak_in_preinit 101 EXPECT: leak_in_constructor 202 EXPECT: leak_in_atexit 303
 * EXPECT: leak_in_destructor 404
 * EXPECT: early_block 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *from_preinit, *from_constructor;

SITE void leak_in_preinit(void) { KEEP(malloc(101)); }
SITE void leak_in_constructor(void) { KEEP(calloc(2, 101)); }
SITE void leak_in_atexit(void) { KEEP(malloc(303)); }
SITE void leak_in_destructor(void) { KEEP(malloc(404)); }
SITE char *early_block(void) {
    char *p = calloc(1, 100000);
    p[99999] = 9;
    KEEP(p);
    return p;
}

static void preinit(void) {
    leak_in_preinit();
    from_preinit = early_block();
}
__attribute__((section(".preinit_array"), used)) static void (*preinit_entry)(void) = preinit;

__attribute__((constructor)) static void start(void) {
    leak_in_constructor();
    from_constructor = early_block();
    atexit(leak_in_atexit);
}

__attribute__((destructor)) static void finish(void) {
    free(from_preinit);
    free(from_constructor);
    leak_in_destructor();
}

int main(void) {
    from_preinit = realloc(from_preinit, 200000);
    CHECK(from_preinit && from_preinit[0] == 0 && from_preinit[99999] == 9);
    puts("ok");
    return 0;
}
