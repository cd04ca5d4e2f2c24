/* Loads a plug-in into a namespace of its own, where it has another libc.
 * EXPECT: leak_in_callback 2300
 * WARNS: dlmopen
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>

#ifdef PLUGIN
void work(void (*callback)(void)) {
    fill_rings();
    callback();
    KEEP(0);
}
#else
LEAK(leak_in_callback, 2300)

int main(int count, char **arguments) {
    char path[4200];
    snprintf(path, sizeof path, "%s.so", arguments[count - 1]);
    void *plugin = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void (*)(void)))dlsym(plugin, "work"))(leak_in_callback);
    return say_ok();
}
#endif
