/* The clock of work: how many calls an image made in each bucket, and at which sites. */
#pragma once

#include "replay/history.h"
#include "report/verdict/workload.h"

static inline bool spans_overlap(Span a, Span b) { return a.start < b.end && b.start < a.end; }

/* Without the buckets at either end, which it may share with other work. */
static inline Span span_inside(Span span) {
    int margin = (span.end - span.start + 5) / 8;
    return (Span){span.start + margin, span.end - margin};
}

/* A span is idle if it is this many times less busy than most of the CPU time was. */
enum { IDLER_BY = 10 };

/* One account's calls in one bucket. */
typedef struct {
    uint32_t account; /* its index */
    float count;
} Activity;

typedef struct {
    const History *history;
    const Bucket *buckets;
    Span whole;
    double *calls, *cpu;  /* by the end of each bucket; `cpu` leaves out idle ones */
    Activity *activities; /* by bucket */
    size_t *firsts;       /* where each bucket's begin */
} Work;

/* Loops over the Activities of a span. */
#define FOR_EACH_ACTIVITY(activity, work, span)                                                \
    for (const Activity *activity = &(work)->activities[(work)->firsts[(span).start + 1]],     \
                        *activity##_end = &(work)->activities[(work)->firsts[(span).end + 1]]; \
         (activity) < activity##_end; (activity)++)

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

static inline double work_busy(const Work *work, Span span) {
    return work->buckets[span.end].busy - work->buckets[span.start].busy;
}

static inline double work_marks(const Work *work, Span span) {
    return work->buckets[span.end].marks - work->buckets[span.start].marks;
}

static inline double work_new_sites(const Work *work, Span span) {
    return work->buckets[span.end].sites - work->buckets[span.start].sites;
}

/* The first bucket by whose end the span has made this share of its calls. */
int work_bucket_at(const Work *work, Span span, double share);

/* Each account's calls in the span. The caller frees it. */
double *work_by_account(const Work *work, Span span);

/* Each account's calls in the quarter of the span in which it has fewest. `bucket_at` is the clock
 * that cuts the quarters, as work_bucket_at does by calls. The caller frees it. */
typedef int BucketAt(const Work *work, Span span, double share);
double *work_in_quietest_quarter(const Work *work, Span span, BucketAt *bucket_at);

/* The share of the calls in `span` that came from accounts which are called in `other` too. */
double work_shared(const Work *work, Span span, Span other);

/* The calls by the end of each bucket, of the accounts that are wanted. The caller frees it. */
double *work_calls_of(const Work *work, const bool *is_wanted);

/* The same, of those that are called in each quarter of the span's time. */
double *work_regular_calls(const Work *work, Span span);

/* With its figures filled in. `label` is NULL unless its clock is marks. */
Phase work_phase(const Work *work, PhaseKind kind, Span span, const char *label);

/* A steady one with time for its clock. */
static inline Phase work_timed_phase(const Work *work, Span span) {
    Phase phase = work_phase(work, PHASE_MAIN, span, NULL);
    phase.is_timed = true;
    return phase;
}
