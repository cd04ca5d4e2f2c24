/* The replay part of a checkpoint: a History, a ledger and a merge, stopped at the end of a bucket.
 * Times are stored as ticks, because the length of a tick gets more exact as an image runs. */
#pragma once

#include "replay/replay.h"

/* The replay cannot go on afterwards. Without `keeps_blocks`, the live blocks are left out.
 * NULL if it has a value that could not be read back. */
GString *saved_bytes(Replay *replay, bool keeps_blocks);
/* Fills a new replay. If that returns false, its ledger and its accounts must not be used. */
bool saved_restore(Replay *replay, GBytes *bytes);
