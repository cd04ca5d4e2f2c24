/* Applies events to the live blocks, and to the accounts of a History. Memory follows the live
 * blocks and the sites, never the number of events. */
#pragma once

#include "replay/history.h"
#include "replay/live.h"
#include "replay/ranges.h"
#include "trace/events.h"

typedef struct {
    const Image *image;
    History *history;
    Sparse account_of_site;
    LiveBlocks blocks[TRACE_MAX_DOMAINS];
    Ranges mappings;
    uint64_t ticks;

    uint32_t probe, first_probe;            /* probes so far, and before this bucket */
    GArray *bucket_changes, *chart_changes; /* account indexes; the second may be NULL */
    GArray *threads;
} Ledger;

/* `history` outlives the ledger. */
Ledger *ledger_new(const Image *image, History *history);
void ledger_free(Ledger *ledger);

void ledger_apply(Ledger *ledger, const Event *events, size_t count, uint32_t stream);

/* A bucket ends with a probe of its own. */
static inline void ledger_probe(Ledger *ledger) { ledger->probe++; }
void ledger_end_bucket(Ledger *ledger, uint32_t index);
void ledger_chart_point(Ledger *ledger, uint32_t index);
