/* Loads, calls and unloads two plugins in turn from one call site. They land on the same address
 * with the same code layout, but differ in function name and frame size.
 * EXPECT: leak_in_plugin_a 3000
 * EXPECT: leak_in_plugin_b 21000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef PLUGIN
#if PLUGIN == 2
SITE void leak_in_plugin_b(void) {
    char frame[1000];
    KEEP(frame);
    KEEP(malloc(7000));
}
#else
SITE void leak_in_plugin_a(void) {
    char frame[200];
    KEEP(frame);
    KEEP(malloc(1000));
}
#endif
#else

SITE void *use_plugin(const char *suffix, const char *name) {
    char self[PATH_MAX] = "", path[PATH_MAX + 8];
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    snprintf(path, sizeof path, "%s%s", self, suffix);
    void *lib = dlopen(path, RTLD_NOW);
    CHECK(lib != NULL);
    void (*entry)(void) = (void (*)(void))dlsym(lib, name);
    CHECK(entry != NULL);
    entry();
    CHECK(dlclose(lib) == 0);
    CHECK(dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
    return (void *)entry;
}

int main(void) {
    static volatile int loads = 6;
    void *last = NULL;
    int reused = 0;
    for (int i = 0; i < loads; i++) {
        void *at =
            use_plugin(i & 1 ? "2.so" : ".so", i & 1 ? "leak_in_plugin_b" : "leak_in_plugin_a");
        reused += at == last;
        last = at;
    }
    if (!reused) fputs("note: no address was reused\n", stderr);
    puts("ok");
    return 0;
}
#endif
