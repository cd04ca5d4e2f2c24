/* Plays one image's events into a ledger, stopping to look at the moments that a report needs. */
#pragma once

#include "replay/ledger.h"
#include "replay/loop.h"
#include "trace/merge.h"

enum { CHART_POINTS = 200 };

/* One domain over time, in bytes or in handles. */
typedef struct {
    GArray *level,
        *high; /* doubles, for each chart time: the level then, and the most since the last */
    GArray *at_bucket; /* doubles: the level at the end of each bucket */
} Track;

typedef struct {
    double time;
    double total, files, allocator_mapped; /* as sampled */
    double heap, heap_blocks, mappings;    /* live then */
} ResidentPoint;

typedef struct {
    Image *image;
    Ledger *ledger;
    Merge *merge;
    Loop loop;
    GArray *chart_times; /* doubles */
    Track tracks[TRACE_MAX_DOMAINS];
    GArray *resident; /* ResidentPoint */
    GArray *moment;   /* Totals of each account at `moment_time`; NULL until then */
    double moment_time;

    guint probes_done, buckets_done, charted;
} Replay;

/* Takes over `loop`. Add `chart_times` and set `moment_time` before playing. */
Replay *replay_new(Image *image, Loop loop, bool keep_history);
void replay_free(Replay *replay);

/* Reads what is new in the file, and plays it up to `time`, which may be INFINITY. */
void replay_until(Replay *replay, double time);
