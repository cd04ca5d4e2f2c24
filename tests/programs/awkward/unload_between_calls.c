/* Two stacks differ only in one return address, by a few bytes, and a plug-in is unloaded between
 * rounds. A tracker that counts unloads must not let that count stand in for the difference.
 * EXPECT: keeps 100000
 * EXPECT: frees 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#ifdef PLUGIN
void plugin_call(void) {
    void *block = malloc(1);
    KEEP(block);
    free(block);
}
#else
#include <dlfcn.h>

static void *volatile last;

SITE void descend(int depth, size_t size) {
    if (depth)
        descend(depth - 1, size);
    else
        last = malloc(size);
    KEEP(0);
}

__attribute__((always_inline)) static inline void keeps(int depth) { descend(depth, 1000); }
__attribute__((always_inline)) static inline void frees(int depth) { descend(depth, 7); }

int main(int argc, char **argv) {
    char path[4096];
    CHECK(argc == 1 && snprintf(path, sizeof path, "%s.so", argv[0]) > 0);
    for (int round = 0; round < 100; round++) {
        keeps(round / 50 + 2);
        frees(round / 50 + 2);
        free(last);
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, "plugin_call"))();
        dlclose(plugin);
    }
    return say_ok();
}
#endif
