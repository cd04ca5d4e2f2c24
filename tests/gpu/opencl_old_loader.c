/* A simulated OpenCL loader from before layers: it opens the driver, and passes each call to the
 * table that the call's first argument points to. With -DKNOWS_LAYERS it names them, but loads
 * none.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef KNOWS_LAYERS
const char layer_entry[] = "clInitLayer";
#endif

int clGetPlatformIDs(unsigned capacity, void **platforms, unsigned *count) {
    void *driver = dlopen("libpocl.so.2", RTLD_LAZY);
    void *(*find)(const char *) = dlsym(driver, "clGetExtensionFunctionAddress");
    __typeof__(clGetPlatformIDs) *list = find("clIcdGetPlatformIDsKHR");
    return list(capacity, platforms, count);
}

typedef uintptr_t Word;
typedef Word Function(Word, Word, Word, Word, Word, Word);

#define FORWARD(name, slot, object)                               \
    Word name(Word a, Word b, Word c, Word d, Word e, Word f) {   \
        return (*(Function ***)(object))[slot](a, b, c, d, e, f); \
    }

FORWARD(clGetDeviceIDs, 2, a)
FORWARD(clCreateContext, 4, *(Word *)c)
FORWARD(clCreateBuffer, 14, a)
FORWARD(clReleaseMemObject, 18, a)
