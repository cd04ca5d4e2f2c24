/* The life of a shim that waits: one that `seep attach` has loaded, or one that was preloaded with
 * SEEP_START=later. It sleeps, records when it is woken, and drains once seep is gone:
 *
 *   ASLEEP -> RECORDING -> DRAINING -> ASLEEP
 *
 * Whichever thread calls a hook takes the next step, and the others do not wait for it. */
#pragma once

#include <stdbool.h>

/* Once, when the program starts. */
void attachment_offer(void);
/* When a process starts. The child of a fork sleeps, whatever its parent does. */
void attachment_forget(void);

/* Takes a step if one is due. Returns whether there is a trace to write to. */
bool attachment_attend(void);
bool attachment_is_recording(void);

/* Called as each recording begins. */
extern void (*const attachment_upcall_started)(void);
