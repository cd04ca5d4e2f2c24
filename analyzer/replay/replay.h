/* Plays one image's events into a ledger, stopping to look at the moments that a report needs.
 *
 * In:  an image's events.
 * Out: its History (history.h). */
#pragma once

#include "replay/ledger.h"
#include "trace/merge.h"

typedef struct {
    Image *image;
    History *history;
    Ledger *ledger;
    Merge *merge;
    guint stops_made, charted, sampled, observed, areas_noted; /* how many of each have been made */
} Replay;

/* A History that knows when the image ran, and has no events yet. */
History *history_of(const Image *image);

/* `history` stays the caller's, and outlives the replay. It starts from the image's checkpoint, if
 * there is one; past.h fits that to a report. */
Replay *replay_new(Image *image, History *history);
void replay_free(Replay *replay);

/* Reads what is new in the file, and plays it up to `time`, which may be INFINITY. */
void replay_until(Replay *replay, double time);
typedef void TakeEvent(const Event *event, uint32_t stream, void *context);
/* In place of replay_until: gives the events to `take`, and leaves the ledger as it is. */
void replay_skim(Replay *replay, double time, TakeEvent *take, void *context);
