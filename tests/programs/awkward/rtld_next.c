/* A plugin calls dlsym(RTLD_NEXT), which must search only the objects after that plugin. It
 * allocates through the malloc found that way, and the program frees the block.
 * EXPECT: leak_in_plugin 860
 * EXPECT: made_with_next_malloc 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLUGIN
int defined_only_here;

SITE void leak_in_plugin(void) { KEEP(malloc(860)); }

SITE void *made_with_next_malloc(void) {
    CHECK(dlsym(RTLD_DEFAULT, "defined_only_here") == &defined_only_here);
    CHECK(dlsym(RTLD_NEXT, "defined_only_here") == NULL);
    void *(*next_malloc)(size_t) = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    CHECK(next_malloc != NULL);
    void *p = next_malloc(430);
    leak_in_plugin();
    return p;
}
#else

int main(void) {
    char path[PATH_MAX + 8] = "";
    CHECK(readlink("/proc/self/exe", path, PATH_MAX) > 0);
    void *lib = dlopen(strcat(path, ".so"), RTLD_NOW | RTLD_GLOBAL);
    CHECK(lib != NULL);
    void *(*make)(void) = (void *(*)(void))dlsym(lib, "made_with_next_malloc");
    CHECK(make != NULL);
    free(make());
    puts("ok");
    return 0;
}
#endif
