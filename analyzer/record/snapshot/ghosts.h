/* The shim records a young block's release by rewriting its acquire in the ring. A replay that has
 * already passed that acquire never hears of the release, and would keep a ghost of the block. */
#pragma once

#include "replay/replay.h"

/* For each stream, the acquires that were played while they could still be rewritten. */
GArray *ghosts_new(void);

/* As replay_until, for a running process: first releases the ghosts of earlier calls. */
void ghosts_replay_until(GArray *ghosts, Replay *replay, double time);
