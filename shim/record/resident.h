/* Samples of resident memory, taken by whichever thread allocates when one is due. */
#pragma once

#include "trace/file.h"
#include "trace/thread.h"

/* At the start of each image. */
void resident_open(void);
void resident_close(void);
/* `ask_allocator` takes glibc's arena locks, so only a caller of malloc may set it. */
void resident_sample(Thread *thread, bool ask_allocator);

/* A loop can be over within a few intervals, so its marks set a pace of their own. */
void resident_poll_at_mark(Thread *thread);

INLINE void resident_poll(Thread *thread, bool ask_allocator) {
    if (UNLIKELY(thread->last_ticks > LOAD(file_header->sample_due)))
        resident_sample(thread, ask_allocator);
}
