/* The definitions that the hooks stand in front of. */
#pragma once

#include "base/sys.h"
#include "site/modules.h"

#include <malloc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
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
    X(execve)               \
    X(execvpe)              \
    X(fexecve)              \
    X(execveat)             \
    X(posix_spawn)          \
    X(posix_spawnp)         \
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

typedef struct {
#define DECLARE(name) __typeof__(name) *name;
    ALLOCATOR_FUNCTIONS(DECLARE)
    SYSTEM_FUNCTIONS(DECLARE)
#undef DECLARE
    CodeRange allocator; /* the library that defines malloc, unless that is libc */
    bool found;
} Next;

extern Next next;

/* Fills `next`, then adjusts which hooks the loader can find. Safe to call again. */
void next_find(void);

/* The first hook may run before any constructor. */
#define NEXT(name) (UNLIKELY(!next.name) ? next_find() : (void)0, next.name)
