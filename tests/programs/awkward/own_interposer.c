/* Defines a counting malloc of its own, which passes calls on through RTLD_NEXT.
 * EXPECT: leak_counted 3100
 * WARNS: malloc of its own
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>

static volatile int calls;

SITE void *malloc(size_t size) {
    static void *(*real)(size_t);
    if (!real) real = dlsym(RTLD_NEXT, "malloc");
    calls++;
    return real(size);
}

LEAK(leak_counted, 3100)

int main(void) {
    int before = calls;
    fill_rings();
    leak_counted();
    CHECK(calls - before == 20001);
    return say_ok();
}
