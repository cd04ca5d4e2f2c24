/* Applies events to the live blocks, and keeps an account for each site. Memory follows the live
 * blocks and the sites, never the number of events. */
#pragma once

#include "base/series.h"
#include "replay/live.h"
#include "replay/ranges.h"
#include "trace/events.h"

/* Block counts are in these fractions, because a sampled block stands for a fraction of others. */
enum { BLOCK_UNIT = 64 };

typedef struct {
    int64_t bytes, blocks;
} Amount;

typedef struct {
    Amount live;
    int64_t allocations, allocated_bytes;
} Totals;

typedef struct {
    Totals now;
    /* Both are brought up to date lazily, when the account next changes. */
    Amount at_peak;
    uint64_t peak_seen;
    int64_t floor;
    uint32_t probe_seen;

    uint32_t site;
    uint8_t domain, call;
    int16_t device;
    bool in_bucket, in_history; /* changed since the last point of that series */
    double spread;              /* when sampling: the variance of `allocated_bytes` */
    Series *loop, *history;
} Account;

typedef struct {
    bool used, handles;
    Amount live;
    int64_t peak, interval_peak; /* in bytes; in blocks for handles */
    uint64_t peak_ticks, peak_number;
    LiveBlocks blocks;
} Domain;

typedef struct {
    const Image *image;
    GArray *accounts; /* Account */
    Sparse account_of_site;
    Domain *domains[TRACE_MAX_DOMAINS];
    Ranges mappings;
    uint64_t ticks;
    bool unknown_sites; /* an event named a site that no note defines */

    uint32_t probe, first_probe;              /* probes so far, and before this bucket */
    GArray *bucket_changes, *history_changes; /* account indexes; the second may be NULL */
    GArray *threads;
} Ledger;

Ledger *ledger_new(const Image *image, bool keep_history);
void ledger_free(Ledger *ledger);
/* Frees the live blocks, which only further events need. */
void ledger_drop_blocks(Ledger *ledger);
/* Leaves only the totals of each domain. */
void ledger_drop_accounts(Ledger *ledger);

void ledger_apply(Ledger *ledger, const Event *events, size_t count, uint32_t stream);

/* A probe looks at every account at once. A bucket is a run of probes, and ends with one. */
static inline void ledger_probe(Ledger *ledger) { ledger->probe++; }
void ledger_end_bucket(Ledger *ledger, uint32_t index);
void ledger_history_point(Ledger *ledger, uint32_t index);

/* What the account held when its domain was at its peak. */
Amount ledger_at_peak(const Ledger *ledger, const Account *account);

/* What is judged and charted: bytes, or blocks (in BLOCK_UNIT) for handles. */
static inline int64_t domain_measure(const Domain *domain, Amount amount) {
    return domain->handles ? amount.blocks : amount.bytes;
}
