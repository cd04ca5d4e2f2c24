/* A simulated OpenCL loader from before layers: it opens the driver, and nothing else. */
#include <dlfcn.h>
#include <stddef.h>

int clGetPlatformIDs(unsigned capacity, void **platforms, unsigned *count) {
    void *driver = dlopen("libpocl.so.2", RTLD_LAZY);
    void *(*find)(const char *) = dlsym(driver, "clGetExtensionFunctionAddress");
    __typeof__(clGetPlatformIDs) *list = find("clIcdGetPlatformIDsKHR");
    return list(capacity, platforms, count);
}
