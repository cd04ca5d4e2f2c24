/* A thread on a stack from the heap execs while the first is allocating. The new image is started
 * through the loader, with a umask that allows nothing.
 * EXPECT: leak_before_exec 1400
 * EXPECT: leak_after_exec 2800
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/stat.h>

LEAK(leak_before_exec, 1400)
LEAK(leak_after_exec, 2800)

static void *replace(void *self) {
    Dl_info loader;
    CHECK(dladdr((void *)getauxval(AT_BASE), &loader));
    leak_before_exec();
    umask(0777);
    _exit(execl(loader.dli_fname, loader.dli_fname, self, "again", NULL));
}

int main(int count, char **arguments) {
    if (count > 1) {
        closefrom(3);
        fill_rings();
        leak_after_exec();
        return say_ok();
    }
    pthread_t thread;
    pthread_attr_t own_stack;
    pthread_attr_init(&own_stack);
    pthread_attr_setstack(&own_stack, aligned_alloc(4096, 1 << 16), 1 << 16);
    CHECK(pthread_create(&thread, &own_stack, replace, arguments[0]) == 0);
    for (;;) fill_rings();
}
