/* Looks for CUDA in each way that programs do, and prints what it found. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern int cuInit(unsigned flags) __attribute__((weak));

static void probe(const char *way, void *handle, const char *name) {
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s %s: %s, %s\n", way, name, found ? "found" : "absent",
           error ? strstr(error, "undefined symbol") : "no error");
}

/* Also a plug-in's entry point. Only its own scope has this name, if it is opened RTLD_LOCAL. */
int run(char **arguments) {
    const char *names[] = {"cuInit", "cuMemAlloc_v2", "cuGetProcAddress_v2", "cuNothing", "run"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        probe("default", RTLD_DEFAULT, names[i]);
        probe("next", RTLD_NEXT, names[i]);
        probe("program", dlopen(NULL, RTLD_NOW), names[i]);
        probe("libc", dlopen("libc.so.6", RTLD_NOW), names[i]);
    }
    printf("weak cuInit: %s\n", cuInit ? "found" : "absent");
    return 0;
}

int main(int count, char **arguments) { return run(arguments); }
