/* Stands between a program and the driver, as GPU-sharing libraries do. */
#define _GNU_SOURCE
#include "simulated_driver.h"

#include <dlfcn.h>

int cuMemAlloc_v2(Handle *out, size_t size) {
    __typeof__(cuMemAlloc_v2) *real = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    return real(out, size);
}

int cuUserObjectRetain(Handle object, unsigned count) {
    __typeof__(cuUserObjectRetain) *real =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuUserObjectRetain");
    return real(object, count);
}
