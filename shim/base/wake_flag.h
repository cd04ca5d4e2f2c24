/* The page through which `seep attach` calls a shim that waits for it (attach_protocol.h). Hooks
 * compare one word of it, so such a shim needs no thread and no signal. */
#pragma once

#include "attach_protocol.h"
#include "base/base.h"

#define WAKE_FLAG_AWAKE UINT64_MAX

extern WakeFlag wake_flag;
/* The last value that the shim saw before it went to sleep, or WAKE_FLAG_AWAKE. */
extern uint64_t wake_flag_slept_at;

/* Whether hooks have nothing to do but pass calls on. */
INLINE bool wake_flag_is_quiet(void) { return LOAD(wake_flag.value) == LOAD(wake_flag_slept_at); }

/* Sends every thread through its slow path once. */
void wake_flag_change(void);

/* Moves the wake flag to a memfd, so that it can be changed without ptrace. */
void wake_flag_share(void);
/* The program has closed these descriptors, and perhaps that memfd with them. */
void wake_flag_after_closing(unsigned first, unsigned last);
