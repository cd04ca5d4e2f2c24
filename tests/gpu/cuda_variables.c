/* A plug-in that keeps the driver's functions in global variables of the same names. */
#include <dlfcn.h>
#include <stdio.h>

int (*cuInit)(unsigned flags);
int (*cuCtxCreate_v2)(void **out, unsigned flags, int device);
int (*cuMemAlloc_v2)(void **out, size_t size);

int run(char **arguments) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *block;
    cuInit = dlsym(driver, "cuInit");
    cuCtxCreate_v2 = dlsym(driver, "cuCtxCreate_v2");
    cuMemAlloc_v2 = dlsym(driver, "cuMemAlloc_v2");
    printf("%d\n", cuInit(0) || cuCtxCreate_v2(&context, 0, 0) || cuMemAlloc_v2(&block, 1234));
    return 0;
}
