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

/* Blocks that were born in one bucket and freed in a later one. A buffer that is resized keeps its
 * birth, so what it gains is a Death with negative amounts. */
typedef struct {
    uint16_t born, died;
    float blocks;
    double level; /* bytes, or handles */
} Death;

/* Some memory is recorded twice, and counts once: Python's small objects but not their arenas, and
 * a GPU object but not the mapping behind it. The mappings only explain resident memory. */
typedef enum { VIEW_NONE, VIEW_OBJECTS, VIEW_ARENAS, VIEW_BACKING, VIEWS } View;

enum { MANY_THREADS = UINT16_MAX };

/* All that is known of one site's blocks of one lineage.
 *
 * A buffer that is resized by several callers passes from site to site. Its lineage is the account
 * that it began in, so that it can be followed. */
typedef struct {
    Totals now;
    /* Both are brought up to date lazily, when the account next changes. */
    Amount at_peak;
    uint64_t peak_seen;

    uint32_t site;
    uint32_t lineage; /* an account's index plus one; 0 for blocks that were never resized */
    uint8_t domain, call;
    int16_t device;
    uint16_t thread;          /* the stream of its calls, plus one; 0 if unknown, or MANY_THREADS */
    uint8_t view;             /* a View */
    bool in_bucket, in_chart; /* changed since the last point of that series */
    int64_t short_lived; /* in BLOCK_UNIT: its blocks that the shim paired with their releases */
    uint64_t calls;      /* so far in this bucket */
    double spread;       /* when sampling: the variance of `allocated_bytes` */
    /* The live bytes that samples stand for beyond their own; and the most, at a bucket's end. */
    int64_t estimated, most_estimated;
    Series *levels, *chart; /* at the end of each bucket, and at each chart time */
    GArray *deaths;         /* Death, in the order they died; NULL for none */
} Account;

/* How many others a block of this account stands for, by its size in the trace. */
static inline unsigned account_skipped(const Account *account, uint64_t size) {
    return account->view == VIEW_OBJECTS ? trace_sample_skipped(size) : 0;
}

static inline uint64_t account_own_size(const Account *account, uint64_t size) {
    return account->view == VIEW_OBJECTS ? trace_sample_own_size(size) : size;
}

typedef struct {
    int64_t live, peak; /* bytes */
} DeviceLevel;

/* Levels are in bytes, or in blocks for handles. */
typedef struct {
    const char *name; /* NULL if no note names it */
    bool handles;
    Amount live;
    int64_t peak, interval_peak; /* as domain_measure gives them */
    uint64_t peak_ticks, peak_number;
    double peak_time;
    GArray *level, *high; /* doubles, for each chart time: the level, and the most since the last */
    GArray *devices;      /* a DeviceLevel for each number */
    GArray *bucket_highs; /* for a checkpoint: the most in each bucket, as `peak` is */
} Domain;

/* A short stretch of an image's life, from the end of the bucket before it. Bucket 0 holds all that
 * came before the stretch to judge. */
typedef struct {
    double end;
    const char *label; /* of the mark that it ends at; NULL if it ends at none */
    /* These three count from the image's start to the bucket's end. */
    double marks, sites;
    double busy; /* a clock that runs only while the image allocates; it has no unit */
    double cpu;  /* seconds that it has used; 0 unless it was watched from outside */
} Bucket;

enum { MOST_BUCKETS = UINT16_MAX };
/* Work that makes fewer calls than this is silent: calls are too few to be its clock. */
enum { SILENT_CALLS_PER_CPU_SECOND = 1000 };

/* The calls that acquired blocks for an account, somewhere in a run of buckets. Folded calls have
 * no time of their own, so the run can be long. */
typedef struct {
    uint32_t account; /* its index */
    uint16_t first, last;
    float count;
} Calls;

/* A time at which a bucket is to end. */
typedef struct {
    double time;
    const char *label; /* as in a Bucket */
} Stop;

/* A sample of resident memory, from inside or outside, with what the ledger held then. */
typedef struct {
    double time;
    double total, files, allocator_mapped; /* as sampled */
    double heap, heap_blocks, mappings;    /* live then */
    double shared;                         /* so is this: the os.shared domain */
    double charged; /* anonymous, shared and swapped memory, less the shim's own and what is freed
                       lazily */
    /* The same as the kernel sees them, with pymalloc's arenas in place of their objects. */
    Amount from_malloc;
    double mapped;
    double peak;            /* of the total, so far */
    double shared_resident; /* of `charged`; 0 in what a checkpoint has kept */
} ResidentPoint;

/* A PageSample (trace/image.h). */
typedef struct {
    double time, proportional, lazy, inherited, copied;
    unsigned doubts;
} PagePoint;

/* What was resident in a mapping. */
typedef struct {
    double time, bytes;
    const char *name;
    uint32_t account; /* that made most of it, plus one; 0 if none did */
    double size;      /* 0 for a sum of small mappings, and in what a checkpoint has kept */
} AreaPoint;

/* Releases of older blocks are counted in steps of time, two for each doubling of the ticks. */
enum { OLDER_STEPS = 128 };

static inline int older_step(uint64_t ticks) {
    int bits = 63 - __builtin_clzll(ticks | 2);
    return 2 * bits + (int)(ticks >> (bits - 1) & 1);
}

static inline uint64_t older_step_start(int step) {
    return (uint64_t)(2 + step % 2) << (step / 2 - 1);
}

typedef struct {
    double start, end;
    bool running, exited;
    bool makes_marks;
    bool
        has_older_heap; /* its parent's, or its own from before an attach; it has no record of it */
    bool was_attached;
    bool has_os_domains;      /* its shim knew of them */
    uint64_t sample_interval; /* in bytes; 0 if every block was recorded */
    bool lacks_last_calls; /* it is thinned, and only an exit counts those after the last samples */
    bool unknown_sites;    /* an event named a site that no note defines */

    uint64_t older_releases[OLDER_STEPS]; /* of heap blocks that it has no record of */

    GArray *accounts;                   /* Account */
    Domain *domains[TRACE_MAX_DOMAINS]; /* by the image's own numbers; NULL without a site */
    GArray *resident, *areas;           /* ResidentPoint; AreaPoint */
    GArray *pages;                      /* PagePoint */
    GArray *buckets, *calls;            /* Bucket; Calls */
    GArray *thread_ends;                /* doubles: when each stream had its last event or mark */
    guint compacted_buckets;            /* how many of the first came from a checkpoint */

    /* Where replay stops to look. Set these before it begins. */
    GArray *stops;       /* Stop */
    double bucket_calls; /* between the first stop and the last, so many calls end a bucket too */
    GArray *chart_times; /* doubles */
    bool charts_sites;   /* keep each account's level at those times, and not just each domain's */
    bool is_for_checkpoint;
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

/* Between two samples its sizes change evenly. Zeros if there is none. */
PagePoint history_pages_at(const History *history, double time);
/* The bytes that its allocators have free but resident, as far as the totals tell. */
double history_fragments(const History *history, const ResidentPoint *point);

/* What is judged and charted: bytes, or blocks (in BLOCK_UNIT) for handles. */
static inline int64_t domain_measure(const Domain *domain, Amount amount) {
    return domain->handles ? amount.blocks : amount.bytes;
}

/* A measure in bytes, or in whole handles. */
static inline double domain_level(const Domain *domain, int64_t measure) {
    return (double)measure / (domain->handles ? BLOCK_UNIT : 1);
}
