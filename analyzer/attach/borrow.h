/* Finds a thread at a *safe point*, where it can call malloc and dlopen, and gives it an errand.
 *
 * A thread is at one if it waits in a system call that neither the allocator nor the loader would
 * wait in, or runs code that is neither theirs nor libc's. It must also be on its own stack,
 * outside any signal handler, and hold none of the loader's locks. */
#pragma once

#include "attach/errand.h"

/* Tries for so many seconds. Returns NULL once the errand has begun, or else why it has not. */
const char *borrow_thread(const Target *target, double patience, FillErrand *fill, void *context);
