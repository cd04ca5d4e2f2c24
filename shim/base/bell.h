/* The page through which `seep attach` calls a shim that waits for it (attach_protocol.h). Hooks
 * compare one word of it, so such a shim needs no thread and no signal. */
#pragma once

#include "attach_protocol.h"
#include "base/base.h"

#define BELL_AWAKE UINT64_MAX

extern Bell bell;
/* The last ring that the shim heard before it went to sleep, or BELL_AWAKE. */
extern uint64_t bell_slept_at;

/* Whether hooks have nothing to do but pass calls on. */
INLINE bool bell_is_quiet(void) { return LOAD(bell.rings) == LOAD(bell_slept_at); }

/* Sends every thread through its slow path once. */
void bell_ring(void);

/* Moves the bell to a memfd, so that it can be rung without ptrace. */
void bell_share(void);
/* The program has closed these descriptors, and perhaps that memfd with them. */
void bell_after_closing(unsigned first, unsigned last);
