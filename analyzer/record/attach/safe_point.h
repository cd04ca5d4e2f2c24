/* A thread is at a *safe point* where it can call malloc and dlopen.
 *
 * It waits in a system call that neither the allocator nor the loader would wait in, or runs code
 * that is neither theirs nor libc's. It must also be on its own stack, and in no signal handler
 * that has interrupted such code. The loader's locks are another matter (borrow.c). */
#pragma once

#include "process/freeze.h"
#include "record/attach/target.h"

/* In the order in which threads are tried. The third kind of wait would fail if seep were killed
 * just as it stops the thread, and its timeout starts again. */
typedef enum { WAITS, RUNS, WAITS_FRAGILELY, IS_BUSY } Doing;

/* `areas` are the process's. The first goes by /proc, and so disturbs nothing. */
Doing safe_point_doing(const Target *target, const GArray *areas, SystemCall call);
bool safe_point_holds(const Target *target, const GArray *areas, const FrozenThread *thread);
