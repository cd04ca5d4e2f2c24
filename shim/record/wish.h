/* The shim's side of snapshot_protocol.h. */
#pragma once

#include "trace/file.h"

/* Tells the watcher how things stand. With a `rise`, it also makes a wish. One thread at a time
 * may call this. */
void wish_update(uint64_t work, int64_t blocks, const Rise *rise);

/* After a new wish: wakes the watcher, and gives it a moment to answer. */
void wish_soon(void);
/* Waits for a snapshot, if there is a watcher. */
void wish_now(void);
/* Waits while the header has `must_wait`. */
void wish_wait_near_limit(void);
/* Waits until a wish that stands has been met, and a reading of this process has ended. */
void wish_before_end(void);

INLINE bool wish_is_granted(void) { return LOAD(file_header->snapshot.step) == STEP_GRANTED; }
/* Makes the clone, if one has been granted. */
void wish_take_grant(void);
/* An exec would kill a thread that is making a clone, and leave the next program a child. Barring
 * waits for such a thread. */
void wish_bar_clones(bool is_barred);
