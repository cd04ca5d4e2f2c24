/* Loads an interpreter late, as a host of plug-ins does.  Usage: python_host LIBPYTHON ARGUMENT...
 */
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = python ? dlsym(python, "Py_BytesMain") : 0;
    return run ? run(count - 1, arguments + 1) : 1;
}
