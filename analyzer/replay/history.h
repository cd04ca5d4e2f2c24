/* History: what replay makes of one image. It is plain data, with no pointer into a trace or a
 * ledger, so that the verdict needs nothing else and a test can write one out.
 *
 * Times are seconds from the start of the trace. */
#pragma once

#include "base/marks.h"
#include "base/series.h"
#include "trace_format.h"

/* Block counts are in these fractions, because a sampled block stands for a fraction of others. */
enum { BLOCK_UNIT = 64 };

typedef struct {
    int64_t bytes, blocks;
} Amount;

typedef struct {
    Amount live;
    int64_t allocations, allocated_bytes;
} Totals;

/* All that is known of one site. */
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
    bool in_bucket, in_chart; /* changed since the last point of that series */
    double spread;            /* when sampling: the variance of `allocated_bytes` */
    Series *loop, *chart;     /* by bucket, and by chart time */
} Account;

/* Levels are in bytes, or in blocks for handles. */
typedef struct {
    const char *name; /* NULL if no note names it */
    bool handles;
    Amount live;
    int64_t peak, interval_peak; /* as domain_measure gives them */
    uint64_t peak_ticks, peak_number;
    double peak_time;
    GArray *level, *high; /* doubles, for each chart time: the level, and the most since the last */
    GArray *at_bucket;    /* doubles: the level at the end of each bucket */
} Domain;

enum { LOOP_CELLS = 128 };
#define LOOP_MIN_SECONDS 0.1

/* A moment at which replay looks at every account. */
typedef struct {
    double time;
    bool ends_bucket;
} Probe;

/* A run of probes. An account keeps one point for each bucket in which it changed. */
typedef struct {
    double x;      /* where its first probe is: in iterations, or else in active seconds */
    double active; /* the same place, in active seconds */
    double start, end;
    double marks_at_start, marks_at_end; /* the iterations that had ended by then */
} Bucket;

/* The stretch of a process's life in which its loop ran. */
typedef struct {
    bool by_marks;
    bool too_short;
    bool ends_at_own_mark; /* so teardown comes after it */
    GArray *probes;        /* Probe; NULL once all are made */
    GArray *buckets;       /* Bucket */
} Loop;

typedef struct {
    double time;
    double total, files, allocator_mapped; /* as sampled */
    double heap, heap_blocks, mappings;    /* live then */
} ResidentPoint;

typedef struct {
    double start, end;
    bool running, exited;
    uint64_t sample_interval; /* in bytes; 0 if every block was recorded */
    bool unknown_sites;       /* an event named a site that no note defines */

    GArray *accounts;                   /* Account */
    Domain *domains[TRACE_MAX_DOMAINS]; /* by the image's own numbers; NULL without a site */
    GArray *resident;                   /* ResidentPoint */

    /* Where replay stops to look. Set these before it begins. */
    Loop loop;
    GArray *chart_times; /* doubles */
    bool charts_sites;   /* keep each account's level at those times, and not just each domain's */
    double moment_time;
    GArray *moment; /* Totals of each account at `moment_time`; NULL until then */
} History;

/* With a heap, and nothing in it. */
History *history_new(void);
void history_free(History *history);
/* Leaves only the totals of each domain. */
void history_drop_accounts(History *history);
Domain *history_add_domain(History *history, uint8_t number, bool handles);

/* The domain, if it has sites and matches `wanted`, a name or family as typed. Else NULL. */
const Domain *history_domain(const History *history, int number, const char *wanted);
/* What the account held when its domain was at its peak. */
Amount history_at_peak(const History *history, const Account *account);
/* The totals of the account with this index at `moment_time`, or else at the end. */
Totals history_at_moment(const History *history, guint index);
/* The last sample up to `time`, or the first; zeros if there is none. */
ResidentPoint history_resident_at(const History *history, double time);

/* What is judged and charted: bytes, or blocks (in BLOCK_UNIT) for handles. */
static inline int64_t domain_measure(const Domain *domain, Amount amount) {
    return domain->handles ? amount.blocks : amount.bytes;
}

/* A measure in bytes, or in whole handles. */
static inline double domain_level(const Domain *domain, int64_t measure) {
    return (double)measure / (domain->handles ? BLOCK_UNIT : 1);
}
