/* The clock of work: how many calls an image made in each bucket, and at which sites. */
#pragma once

#include "replay/history.h"

/* The buckets after `start`, up to and with `end`. So it begins at the end of bucket `start`. */
typedef struct {
    int start, end;
} Span;

static inline bool spans_overlap(Span a, Span b) { return a.start < b.end && b.start < a.end; }

/* A span is idle if it is this many times less busy than most of the CPU time was. */
enum { IDLER_BY = 10 };

typedef struct {
    const History *history;
    const Bucket *buckets;
    Span whole;
    double *calls, *cpu; /* by the end of each bucket; `cpu` leaves out idle ones */
    uint16_t *last_call; /* for each account: the bucket */
} Work;

/* `history` has two buckets or more. */
Work work_of(const History *history);
void work_clear(Work *work);

static inline double work_calls(const Work *work, Span span) {
    return work->calls[span.end] - work->calls[span.start];
}

static inline double work_cpu(const Work *work, Span span) {
    return work->cpu[span.end] - work->cpu[span.start];
}

static inline double work_seconds(const Work *work, Span span) {
    return work->buckets[span.end].end - work->buckets[span.start].end;
}

static inline double work_marks(const Work *work, Span span) {
    return work->buckets[span.end].marks - work->buckets[span.start].marks;
}

static inline double work_new_sites(const Work *work, Span span) {
    return work->buckets[span.end].sites - work->buckets[span.start].sites;
}

/* The mean of its shares of the calls and of the time. Neither will do alone: a loop of large
 * arrays makes few calls beside its imports, and a burst of traffic is brief beside the wait for
 * it. */
double work_weight(const Work *work, Span span);

/* Each account's calls in the span. The caller frees it. */
double *work_by_account(const Work *work, Span span);

/* The bytes allocated in the span, if each account's blocks were all of its mean size. */
double work_bytes(const Work *work, Span span);

/* The calls by the end of each bucket, of the accounts that are wanted; NULL wants all. The caller
 * frees it. */
double *work_calls_of(const Work *work, const bool *is_wanted);
