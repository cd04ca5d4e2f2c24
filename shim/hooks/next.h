/* The definitions that the hooks stand in front of. */
#pragma once

#include "base/sys.h"
#include "site/modules.h"
#include "trace/thread.h"

#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define ALLOCATOR_FUNCTIONS(X) \
    X(malloc)                  \
    X(free)                    \
    X(calloc)                  \
    X(realloc)                 \
    X(memalign)                \
    X(posix_memalign)          \
    X(aligned_alloc)           \
    X(valloc)                  \
    X(pvalloc)

#define SYSTEM_FUNCTIONS(X) \
    X(mmap)                 \
    X(munmap)               \
    X(mremap)               \
    X(mprotect)             \
    X(sbrk)                 \
    X(shmat)                \
    X(shmdt)                \
    X(pthread_create)       \
    X(pthread_join)         \
    X(pthread_tryjoin_np)   \
    X(pthread_timedjoin_np) \
    X(pthread_detach)       \
    X(thrd_create)          \
    X(thrd_join)            \
    X(thrd_detach)          \
    X(execve)               \
    X(execvpe)              \
    X(fexecve)              \
    X(posix_spawn)          \
    X(posix_spawnp)         \
    X(waitpid)              \
    X(wait4)                \
    X(waitid)               \
    X(system)               \
    X(popen)                \
    X(daemon)               \
    X(quick_exit)           \
    X(chroot)               \
    X(setuid)               \
    X(seteuid)              \
    X(setreuid)             \
    X(setresuid)            \
    X(prctl)                \
    X(syscall)              \
    X(_exit)

/* From glibc 2.31 and 2.34. */
#define NEWER_FUNCTIONS(X)  \
    X(pthread_clockjoin_np) \
    X(execveat)

/* From glibc 2.39. They are as posix_spawn, but give a descriptor for the child. */
#define OPTIONAL_SPAWNS(X) \
    X(pidfd_spawn)         \
    X(pidfd_spawnp)

typedef struct {
#define DECLARE_SPAWN(name) __typeof__(posix_spawn) *name;
    OPTIONAL_SPAWNS(DECLARE_SPAWN)
#undef DECLARE_SPAWN
#define DECLARE(name) __typeof__(name) *name;
    ALLOCATOR_FUNCTIONS(DECLARE)
    SYSTEM_FUNCTIONS(DECLARE)
    NEWER_FUNCTIONS(DECLARE)
#undef DECLARE
    CodeRange allocator; /* the library that defines malloc, unless that is libc */
    bool is_bypassed;    /* another malloc comes before the hook */
    bool found;
} Next;

extern Next next;

/* Fills `next`, then adjusts which hooks the loader can find. Safe to call again. */
void next_find(void);

/* The first hook may run before any constructor. */
#define NEXT(name) (UNLIKELY(!next.name) ? next_find() : (void)0, next.name)

/* The allocator's own calls are part of the heap. They also come while it holds its locks. */
#define FROM_ALLOCATOR() \
    (local.built_in_frame || code_holds(&next.allocator, __builtin_return_address(0)))

/* Stands for any function whose arguments and result are integers or pointers. */
typedef long AnyFunction(long a, long b, long c, long d, long e, long f);

/* The definition behind a hook, or NULL. If there is none, the second also hides the hook from
 * those who probe by name. */
void *next_for_all(const char *name);
void *next_or_hide(const char *name);
