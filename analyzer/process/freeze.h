/* Stops every thread of a process from outside, and lets them go again. The stops belong to the
 * tracer, so the kernel ends them by itself if seep dies. */
#pragma once

#include "newer_linux.h"
#include "process/process.h"

#include <sys/user.h>

typedef struct {
    int tid;
    int signal; /* one that was on its way, to deliver at the thaw */
    struct user_regs_struct registers;
    uint64_t sp, thread_pointer;
} FrozenThread;

/* What the kernel leaves as the result of a call that it will start again. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

typedef void WhileFrozen(const GArray *threads, void *context);

/* Calls `look` with the FrozenThreads, on a thread of its own, unless the process has ended.
 * Returns NULL, or why it could not be stopped and what to change. */
const char *freeze(int pid, WhileFrozen *look, void *context);
/* The same for one thread alone. */
const char *freeze_thread(int pid, int tid, WhileFrozen *look, void *context);

/* Whether a thread is blocked in a transfer that a stop would cut short. */
bool freeze_would_cut_transfer(int pid);
bool freeze_would_cut(SystemCall call);

/* Why a thread could not be traced, and what to change. */
const char *freeze_refusal(int pid, int tid, int error);
