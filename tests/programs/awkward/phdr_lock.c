/* One thread, inside a dl_iterate_phdr callback, waits for a mutex that a second thread holds
 * while it allocates. Then both allocate freely, one from callbacks, as a plugin comes and goes.
 * EXPECT: leak_under_mutex 730
 * EXPECT: leak_in_callback 8000
 * EXPECT: leak_in_plugin_init 5000
 * EXPECT: churn 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLUGIN
SITE __attribute__((constructor)) void leak_in_plugin_init(void) { KEEP(malloc(50)); }
#else

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static sem_t inside;

SITE void leak_under_mutex(void) { KEEP(malloc(730)); }
SITE void leak_in_callback(void) { KEEP(malloc(16)); }
SITE void churn(size_t n) {
    void *p = malloc(n);
    KEEP(p);
    free(p);
}

static int visit(struct dl_phdr_info *info, size_t size, void *first) {
    (void)info, (void)size;
    if (first) {
        sem_post(&inside);
        pthread_mutex_lock(&registry);
        pthread_mutex_unlock(&registry);
    }
    leak_in_callback();
    for (int i = 0; i < 20; i++) churn(100);
    return 1;
}

static void *walk(void *arg) {
    for (int i = 0; i < 500; i++) dl_iterate_phdr(visit, i == 0 ? &inside : NULL);
    return arg;
}

int main(void) {
    char path[PATH_MAX + 8] = "";
    pthread_t t;
    CHECK(readlink("/proc/self/exe", path, PATH_MAX) > 0);
    strcat(path, ".so");
    sem_init(&inside, 0, 0);
    pthread_mutex_lock(&registry);
    CHECK(pthread_create(&t, NULL, walk, NULL) == 0);
    sem_wait(&inside);
    leak_under_mutex();
    pthread_mutex_unlock(&registry);
    for (int i = 0; i < 100; i++) {
        void *lib = dlopen(path, RTLD_NOW);
        CHECK(lib != NULL && dlclose(lib) == 0);
        churn(200);
    }
    pthread_join(t, NULL);
    puts("ok");
    return 0;
}
#endif
