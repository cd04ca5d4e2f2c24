/* Every system call that the shim can make. `sys` does not compile with any other, so this is what
 * a seccomp filter has to be checked against. */
#pragma once

#include "newer_linux.h"

enum shim_need {
    SHIM_NEEDED,     /* recording cannot do without it */
    SHIM_ON_REQUEST, /* only for what the user or the program has asked for */
    SHIM_OPTIONAL,   /* left out under a filter that the shim has not read */
};

// clang-format off
#define SHIM_CALLS(X)                                                                           \
    /* The loader or libc has made these before the shim starts. */                             \
    X(brk, NEEDED)       X(close, NEEDED)    X(fstat, NEEDED)   X(mmap, NEEDED)                 \
    X(mprotect, NEEDED)  X(munmap, NEEDED)   X(openat, NEEDED)  X(newfstatat, NEEDED)           \
    X(pread64, NEEDED)   X(read, NEEDED)     X(prlimit64, NEEDED)                               \
    /* Writing a trace, and leaving room on its disk. */                                        \
    X(fcntl, NEEDED)     X(fstatfs, NEEDED)  X(lseek, NEEDED)   X(pwrite64, NEEDED)             \
    X(write, NEEDED)                                                                            \
    /* Living among threads, forks and signal handlers. */                                      \
    X(futex, NEEDED)     X(getpid, NEEDED)   X(gettid, NEEDED)  X(madvise, NEEDED)              \
    X(tgkill, NEEDED)    X(rt_sigprocmask, NEEDED)                                              \
    X(getcwd, ON_REQUEST)          /* a relative SEEP_OUT */                                    \
    X(mkdirat, ON_REQUEST)         /* a SEEP_OUT that does not exist */                         \
    X(execve, ON_REQUEST)          /* SEEP_ALLOCATOR */                                         \
    X(prctl, ON_REQUEST)           /* snapshots under Yama */                                   \
    X(readlinkat, ON_REQUEST)      /* SEEP_ALLOCATOR, or no descriptor is free */               \
    X(shmctl, ON_REQUEST)          /* after the program's shmat */                              \
    X(clock_gettime, ON_REQUEST)   /* after the program has turned the TSC off */               \
    X(rt_sigtimedwait, ON_REQUEST) /* a warning to a closed pipe */                             \
    /* A clone, once the watcher has tried these under the same filters. */                     \
    X(clone, ON_REQUEST)    X(close_range, ON_REQUEST)   X(setsid, ON_REQUEST)                  \
    X(wait4, ON_REQUEST)    X(pipe2, ON_REQUEST)                                                \
    /* `seep attach`, and SEEP_START=later. */                                                  \
    X(connect, ON_REQUEST)  X(memfd_create, ON_REQUEST)  X(mremap, ON_REQUEST)                  \
    X(ppoll, ON_REQUEST)    X(recvmsg, ON_REQUEST)       X(sendto, ON_REQUEST)                  \
    X(socket, ON_REQUEST)                                                                       \
    /* /proc or the loader tells the same as these. */                                          \
    X(geteuid, OPTIONAL) X(getppid, OPTIONAL) X(mincore, OPTIONAL) X(uname, OPTIONAL)           \
    X(faccessat, OPTIONAL)   /* notices a deleted trace before the exit */                      \
    X(fchmod, OPTIONAL)      /* undoes a umask that locks the owner out */                      \
    X(getpgid, OPTIONAL) X(mknodat, OPTIONAL)   /* a job warns once, not each program */        \
    X(getxattr, OPTIONAL) X(setxattr, OPTIONAL) /* the folder's ACL, for a new user */          \
    X(sched_yield, OPTIONAL)
// clang-format on

#define SHIM_NEED_OF(name, need) SHIM_NEED_OF_##name = SHIM_##need,
enum { SHIM_CALLS(SHIM_NEED_OF) };
