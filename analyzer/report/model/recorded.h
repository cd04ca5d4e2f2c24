/* One image on its way through the stages. For this folder alone. */
#pragma once

#include "replay/replay.h"
#include "report/holders/holders.h"
#include "report/model/model.h"
#include "report/verdict/verdict.h"
#include "symbols/symbols.h"

typedef struct {
    Image *image;
    const ReportOptions *options;
    Replay *replay; /* only while there are events to play */
    History *history;
    Namer *namer;       /* NULL once its sites are dropped */
    Holdings *holdings; /* only while it is being judged, and if it has snapshots */
    Verdicts verdicts;
    GArray *hidden;    /* Hidden: what its suppressed sites hold */
    Process *process;  /* what the report says of it */
    bool is_overtaken; /* its image was compacted while it was being read */
} Recorded;

Recorded *recorded_new(Image *image, const ReportOptions *options, Process *process);
void recorded_free(void *recorded);

/* Judges what has been played, and finds the holders. */
void recorded_judge(Recorded *recorded, const Trace *trace, bool wants_any_hint);
/* The caller frees the table. */
GHashTable *findings_by_site(const Recorded *recorded);
/* Frees what only the naming of its sites needs. */
void recorded_drop_sites(Recorded *recorded);
/* The same, and its charts unless they were asked for. */
void recorded_shrink(Recorded *recorded);
/* After either: makes it ready to be replayed again. */
void recorded_restart(Recorded *recorded);
