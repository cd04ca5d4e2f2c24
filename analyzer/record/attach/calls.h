/* The system calls that attaching can make a process run, beside those of shim_calls.h. An
 * injection does not compile with any other. */
#pragma once

#include "base/base.h"
#include "shim_calls.h"

// clang-format off
#define INJECTION_CALLS(X)                                                     \
    /* Fetching the shim, and saying how that went. */                      \
    X(socket) X(setsockopt) X(connect) X(recvmsg) X(sendto) X(close)        \
    /* Holding signals back, and ending the thread's own call if one came. */ \
    X(rt_sigprocmask) X(rt_sigpending) X(rt_sigaction) X(ppoll)

/* Those of dlopen, and of a malloc that is the thread's first. */
#define LIBC_CALLS(X)                                                       \
    X(openat) X(read) X(pread64) X(fstat) X(newfstatat) X(close) X(futex)   \
    X(mmap) X(mprotect) X(mremap) X(munmap) X(madvise) X(brk)               \
    X(getrandom) X(sched_getaffinity)
// clang-format on

#define INJECTION_NUMBER(name) INJECTION_SYS_##name = SYS_##name,
enum { INJECTION_CALLS(INJECTION_NUMBER) };

typedef struct {
    GArray *numbers; /* long */
    GPtrArray *names;
    guint for_recording; /* how many of the first are made even by a shim that is there already */
} Calls;

/* `names_reader` says that the shim will have to name seep as its ptracer. */
Calls calls_of_attach(bool names_reader);
void calls_clear(Calls *calls);
