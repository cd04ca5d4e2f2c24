/* Which of the process's pages are resident. mincore says so best, but systemd's filter for
 * services kills for it. Where it may not be called, /proc's `pagemap` is read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At the start of each image, while it still has the right to open that file. */
void pages_open(void);
void pages_close(void);

/* In bytes. */
uint64_t pages_resident(uintptr_t start, uintptr_t end);
/* Whether neither way has worked at some time, so that an answer was too low. */
bool pages_are_hidden(void);
