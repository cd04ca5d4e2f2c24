/* Applies events to the live blocks, and to the accounts of a History. Memory follows the live
 * blocks and the sites, never the number of events. */
#pragma once

#include "replay/buckets.h"
#include "replay/live.h"
#include "replay/ranges.h"
#include "trace/events.h"

enum { UNDO_DEPTH = 4 };

/* What a thread's next event may need to know of its last ones. */
typedef struct {
    LiveBlock moving;   /* out of the table but still counted, during a realloc */
    LiveBlock acquired; /* by the event just before; else its account is 0 */
    LiveBlock
        released[UNDO_DEPTH]; /* the last few outside the heap, by domain; first, the heap's */
    enum { REMAP_UNKNOWN, REMAP_RESERVED, REMAP_COUNTED } remapping;
    Range remapped;
    Folded folded;
} ThreadMemory;

typedef struct {
    const Image *image;
    History *history;
    Sparse account_of_site;
    LiveBlocks blocks[TRACE_MAX_DOMAINS];
    Ranges mappings;
    uint64_t ticks;
    uint16_t thread; /* as in an Account, of the events that are being applied */
    bool only_lists; /* it keeps the live blocks, and counts none in its account */

    OpenBucket bucket;
    GHashTable *heirs;     /* account numbers, by site and lineage */
    GArray *chart_changes; /* account numbers; may be NULL */
    GArray *threads;       /* ThreadMemory */
    Amount in_view[VIEWS]; /* what is live in each View, whether or not it counts */
} Ledger;

static inline bool account_counts(const Account *account) {
    return account->view != VIEW_BACKING && account->view != VIEW_ARENAS;
}

/* `history` outlives the ledger. */
Ledger *ledger_new(const Image *image, History *history);
void ledger_free(Ledger *ledger);

/* For an account that was restored: makes it the one for its site and lineage. */
void ledger_adopt(Ledger *ledger, uint32_t number);

void ledger_apply(Ledger *ledger, const Event *events, size_t count, uint32_t stream);

/* Counts the folded calls that still wait for their thread's next chunk. */
void ledger_finish(Ledger *ledger);
void ledger_chart_point(Ledger *ledger, uint32_t index);

/* The account, plus one, whose mappings or large block fill most of these addresses; or 0. */
uint32_t ledger_maker_of(const Ledger *ledger, uint64_t start, uint64_t end);
