/* Stops every thread of a process from outside, and lets them go again. The stops belong to the
 * tracer, so the kernel ends them by itself if seep dies. */
#pragma once

#include "base/base.h"

#include <sys/user.h>

typedef struct {
    int tid;
    int signal; /* one that was on its way, to deliver at the thaw */
    struct user_regs_struct registers;
    uint64_t sp, thread_pointer;
} FrozenThread;

/* Returns FrozenThreads. On failure returns NULL, and `why` says what to change; `why` is NULL too
 * if the process has simply ended. */
GArray *freeze(int pid, const char **why);
void thaw(GArray *threads);

/* A number from /proc/PID/status, such as "TracerPid"; 0 if there is none. */
long process_status(int pid, const char *field);
