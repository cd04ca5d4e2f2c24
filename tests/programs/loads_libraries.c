/* Loads a library, has it serve, and unloads it, so many times, while other threads come and go.
 * Usage: loads_libraries LIBRARY TIMES */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static void *rest(void *unused) { return unused; }

static void *start_threads(void *unused) {
    for (pthread_t thread; pthread_create(&thread, NULL, rest, NULL) == 0;)
        pthread_join(thread, NULL);
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    pthread_create(&thread, NULL, start_threads, NULL);
    for (long left = count > 2 ? strtol(arguments[2], NULL, 10) : 1; left--;) {
        void *library = dlopen(arguments[1], RTLD_NOW);
        void (*serve)(int, int) = library ? dlsym(library, "serve") : NULL;
        if (!serve) return 1;
        serve(50, 1);
        dlclose(library);
    }
    return 0;
}
