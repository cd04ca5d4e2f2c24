/* Opens a plugin relative to the calling object's directory, and that plugin opens a second one
 * likewise: by bare name if linked with -Wl,-rpath,'$ORIGIN', otherwise as "$ORIGIN/name".
 * EXPECT: leak_in_outer 610
 * EXPECT: leak_in_inner 1220
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if PLUGIN == 2
SITE void leak_in_inner(void) { KEEP(malloc(1220)); }
#else

static void call_neighbour(const char *file, const char *name) {
    char path[64];
    const char *prefix = "$ORIGIN/";
    for (const ElfW(Dyn) *d = _DYNAMIC; d->d_tag != DT_NULL; d++)
        if (d->d_tag == DT_RUNPATH || d->d_tag == DT_RPATH) prefix = "";
    snprintf(path, sizeof path, "%s%s", prefix, file);
    void *lib = dlopen(path, RTLD_NOW);
    if (!lib) fprintf(stderr, "%s\n", dlerror());
    CHECK(lib != NULL);
    void (*entry)(void) = (void (*)(void))dlsym(lib, name);
    CHECK(entry != NULL);
    entry();
}

#ifdef PLUGIN
SITE void leak_in_outer(void) { KEEP(malloc(610)); }

SITE void outer_entry(void) {
    leak_in_outer();
    call_neighbour("origin_dlopen2.so", "leak_in_inner");
}
#else
int main(void) {
    call_neighbour("origin_dlopen.so", "outer_entry");
    puts("ok");
    return 0;
}
#endif
#endif
