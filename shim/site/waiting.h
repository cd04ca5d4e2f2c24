/* Gives a library's own threads the Python line that waits for them.
 *
 * A thread that runs Python makes an *offer* of its stack whenever a library allocates for it. A
 * thread with no Python frames takes the last offer, for as long as the frame which made it is
 * still at that instruction. The analyzer keeps the line only where both were in one library. */
#pragma once

#include "trace/thread.h"

/* Threads write it without a lock. One that is torn is stale, or has another line for a moment. */
typedef struct {
    bool is_wanted;              /* some thread has had no Python frames */
    uint64_t key;                /* the python_key of the stack; 0 once it is stale */
    uint32_t frames;             /* the ID of its frames, with FRAME_WAITING innermost */
    const uint32_t *instruction; /* the low half of that field of the running frame */
    uint32_t value;
} Offer;

extern Offer offer;

void waiting_offer(Thread *thread, uint64_t python);
/* Sets the thread's `waiting_frames`. Returns a key for those, or 0 if there are none. */
uint64_t waiting_take(Thread *thread);
