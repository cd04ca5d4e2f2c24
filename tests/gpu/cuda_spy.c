/* Preloaded before the shim, this sees which functions the real CUDA runtime is handed. It prints
 * "NAME VERSION FLAGS FILE" on stderr for each answer of cuGetProcAddress. */
#define _GNU_SOURCE
#include "simulated_driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __typeof__(cuGetProcAddress_v2) *resolver;

static int watch(const char *name, void **out, int version, uint64_t flags, int *status) {
    int error = resolver(name, out, version, flags, status);
    Dl_info info;
    if (error || !*out || !dladdr(*out, &info)) return error;
    fprintf(stderr, "%s %d %d %s\n", name, version, (int)flags, strrchr(info.dli_fname, '/') + 1);
    if (strcmp(name, "cuGetProcAddress") == 0 && version >= 12000) {
        resolver = *out;
        *out = watch;
    }
    return error;
}

void *dlsym(void *handle, const char *name) {
    __typeof__(dlsym) *in_libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    __typeof__(dlsym) *next = in_libc(RTLD_NEXT, "dlsym");
    void *found = next(handle, name);
    if (!found || strcmp(name, "cuGetProcAddress_v2") != 0) return found;
    resolver = found;
    return watch;
}
