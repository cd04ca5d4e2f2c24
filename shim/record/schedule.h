/* Says when a snapshot would tell something. It goes by *work* and not by the clock, so that a fast
 * machine gets the snapshots that a slow one does. Each call is one unit of work, and so is each
 * page that it asks for.
 *
 * The work is cut into ever longer *rounds*. A round's *floor* is the least that was live in it,
 * which leaves out what comes and goes. While the floors rise, the end of each round is a wish for
 * a snapshot (wish.h).
 *
 * There are two series of rounds. One starts short again whenever new code takes over, and so finds
 * a brief loop. The other does not, and so finds a leak in a program that keeps meeting new code.
 */
#pragma once

#include "trace/thread.h"

enum { WORK_BYTES_SHIFT = 12 };
/* Stands for a site that is no sign of new code, even if it is new. */
enum { OLD_SITE = 1 };

/* Brings the process's figures up to date with this thread's. `site` is 0 if there is none. */
void schedule_look(Thread *thread, uint32_t site);

/* Call before the block is recorded: a snapshot should not have it until the program does. */
INLINE void schedule_acquiring(Thread *thread, uint32_t site, size_t size) {
    Pace *pace = &thread->pace;
    if (UNLIKELY((pace->until_look -= 1 + (int64_t)(size >> WORK_BYTES_SHIFT)) < 0))
        schedule_look(thread, site);
    pace->blocks++;
}

INLINE void schedule_released(Thread *thread) {
    Pace *pace = &thread->pace;
    pace->blocks--;
    pace->fewest = pace->blocks < pace->fewest ? pace->blocks : pace->fewest;
}

/* A buffer can grow with no more blocks, so the kernel's count of bytes has floors too. */
void schedule_note_resident(uint64_t bytes);

/* The program is about to free what it holds. Only the first call counts. */
void schedule_end(void);
