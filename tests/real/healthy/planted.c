/* Preloaded, it plants a leak in any program: output keeps a kilobyte, at most 200 times a second.
 * The blocks stay reachable. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BLOCK = 1000, REST_NS = 5000000 };

static void *planted;

__attribute__((noinline)) static void keep(void) {
    static long due;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long ns = now.tv_sec * 1000000000L + now.tv_nsec;
    if (ns < __atomic_load_n(&due, __ATOMIC_RELAXED)) return;
    __atomic_store_n(&due, ns + REST_NS, __ATOMIC_RELAXED);
    int error = errno;
    void **block = memset(malloc(BLOCK), 1, BLOCK);
    *block = __atomic_exchange_n(&planted, block, __ATOMIC_RELAXED);
    errno = error;
}

/* All their arguments are passed in registers. */
#define LEAK_IN(name)                                            \
    long name(long a, long b, long c, long d, long e, long f) {  \
        static long (*next)(long, long, long, long, long, long); \
        if (!next) next = dlsym(RTLD_NEXT, #name);               \
        keep();                                                  \
        return next(a, b, c, d, e, f);                           \
    }

LEAK_IN(write)
LEAK_IN(writev)
LEAK_IN(pwrite64)
LEAK_IN(send)
LEAK_IN(sendto)
LEAK_IN(sendmsg)
LEAK_IN(waitpid)
