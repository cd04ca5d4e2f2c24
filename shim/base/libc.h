/* What glibc has gained since 2.28, the oldest that seep runs on. A shim that is built there must
 * still use these on a newer system, so they are weak and are tested when it runs. */
#pragma once

#include "base/base.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
#endif

#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object { /* as on x86-64 and aarch64 */
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long reserved[7];
};

struct r_debug_extended { /* if base.r_version is 2 or more */
    struct r_debug base;
    struct r_debug_extended *r_next;
};
#endif

// NOLINTBEGIN(readability-redundant-declaration): a newer glibc declares them too
#define WEAK __attribute__((weak, visibility("default")))
extern char __libc_single_threaded WEAK;
const char *strerrordesc_np(int error) WEAK;
struct mallinfo2 mallinfo2(void) WEAK;
int _dl_find_object(void *address, struct dl_find_object *found) WEAK;

/* Only hooked. */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *until);
int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags);
// NOLINTEND(readability-redundant-declaration)

/* False if this glibc cannot tell. */
INLINE bool libc_has_one_thread(void) { return &__libc_single_threaded && __libc_single_threaded; }
