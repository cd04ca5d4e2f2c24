/* A program that calls a library, for the tests of names. With -DLIBRARY=NAME it is that library.
 * Usage: named_plugin LIBRARY... Each is loaded, called and unloaded in turn. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef LIBRARY

/* Static, so that a stripped library has no name for it. */
__attribute__((noinline, noipa)) static void LIBRARY(void) {
    __asm__ volatile("" : : "r"(malloc(1234)) : "memory"); /* allocates */
}

void entry(void) {
    LIBRARY();
    __asm__ volatile("");
}

#else

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        if (!library) return 1;
        void *entry = dlsym(library, "entry");
        ((void (*)(void))entry)();
        printf("%p\n", entry);
        dlclose(library);
    }
    return 0;
}

#endif
