/* Loads a plugin with RTLD_DEEPBIND, so it binds to itself and its own dependencies first.
 * Blocks cross between plugin and program in both directions.
 * EXPECT: leak_in_plugin 4400
 * EXPECT: leak_in_main 550
 * EXPECT: made_by_plugin 0
 * EXPECT: made_by_main 0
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
SITE void leak_in_plugin(void) { KEEP(malloc(4400)); }
SITE void *made_by_plugin(void) {
    void *p = malloc(200);
    KEEP(p);
    return p;
}
SITE void plugin_release(void *p) {
    free(p);
    KEEP(0);
}

/* libc has a function of this name too; the plugin must get its own. */
long a64l(const char *text) {
    (void)text;
    return -7;
}
int binds_to_itself(void) {
    long (*volatile f)(const char *) = a64l;
    return f("") == -7;
}
#else

SITE void leak_in_main(void) { KEEP(malloc(550)); }
SITE void *made_by_main(void) {
    void *p = malloc(320);
    KEEP(p);
    return p;
}

int main(void) {
    char path[PATH_MAX + 8] = "";
    void *block[10];
    CHECK(readlink("/proc/self/exe", path, PATH_MAX) > 0);
    void *lib = dlopen(strcat(path, ".so"), RTLD_NOW | RTLD_DEEPBIND);
    CHECK(lib != NULL);
    void (*leak)(void) = (void (*)(void))dlsym(lib, "leak_in_plugin");
    void *(*make)(void) = (void *(*)(void))dlsym(lib, "made_by_plugin");
    void (*release)(void *) = (void (*)(void *))dlsym(lib, "plugin_release");
    int (*binds_to_itself)(void) = (int (*)(void))dlsym(lib, "binds_to_itself");
    CHECK(leak && make && release && binds_to_itself);
    CHECK(binds_to_itself());
    leak();
    leak_in_main();
    for (int i = 0; i < 10; i++) free(make());
    for (int i = 0; i < 10; i++) block[i] = made_by_main();
    for (int i = 0; i < 10; i++) release(block[i]);
    puts("ok");
    return 0;
}
#endif
