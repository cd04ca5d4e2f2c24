#include "report/verdict/work.h"

#include <math.h>

enum { FEW_CALLS = 16 };

/* A site's last folded calls may have ended long before their chunk did. A few were made at once.
 * Many went on until a new label took over, or new code that did not begin along with them. */
static int likely_end(const Work *work, const Calls *calls, bool are_first) {
    if (calls->count < FEW_CALLS) return calls->first;
    int last = MIN(calls->last, work->whole.end), labelled = -1;
    for (int bucket = calls->first; bucket < last; bucket++) {
        const char *label = work->buckets[bucket].label;
        if (label && labelled >= 0 && label != work->buckets[labelled].label) return labelled;
        if (label) labelled = bucket;
        if (bucket >= MAX(calls->first + (are_first ? 2 : 0), 1) &&
            work_new_sites(work, (Span){bucket - 1, bucket}) > 0)
            return bucket;
    }
    return last;
}

/* For each account, the bucket of its last call. The caller frees it. */
static uint16_t *last_calls(const Work *work) {
    uint16_t *lasts = g_new0(uint16_t, work->history->accounts->len + 1);
    FOR_EACH_VALUE (Calls, calls, work->history->calls)
        if (calls->first <= work->whole.end)
            lasts[calls->account] =
                MAX(lasts[calls->account], likely_end(work, calls, !lasts[calls->account]));
    return lasts;
}

static double busy_before(const Work *work, int bucket) {
    return work->buckets[MAX(bucket - 1, 0)].busy;
}

/* Folded calls are spread evenly over the time in which the image was busy. This moves each
 * bucket's place in `next` past its Activities, and writes those too once there is room. */
static void spread_calls(Work *work, const uint16_t *lasts, size_t *next) {
    FOR_EACH_VALUE (Calls, calls, work->history->calls) {
        if (calls->first > work->whole.end) continue;
        int last = MIN(calls->last, lasts[calls->account]);
        double busy = work->buckets[last].busy - busy_before(work, calls->first);
        for (int i = busy > 0 ? calls->first : last; i <= last; i++) {
            double share = busy > 0 ? (work->buckets[i].busy - busy_before(work, i)) / busy : 1;
            if (share <= 0) continue;
            if (work->activities)
                work->activities[next[i]] =
                    (Activity){calls->account, (float)(share * calls->count)};
            next[i]++;
        }
    }
}

static void list_activities(Work *work) {
    int count = work->whole.end + 1;
    g_autofree uint16_t *lasts = last_calls(work);
    g_autofree size_t *next = g_new0(size_t, count);
    spread_calls(work, lasts, next);
    work->firsts = g_new0(size_t, count + 1);
    for (int i = 0; i < count; i++)
        work->firsts[i + 1] = work->firsts[i] + next[i], next[i] = work->firsts[i];
    work->activities = g_new(Activity, work->firsts[count] + 1);
    spread_calls(work, lasts, next);
}

double *work_calls_of(const Work *work, const bool *is_wanted) {
    double *sums = g_new0(double, work->whole.end + 1);
    for (int i = 0; i <= work->whole.end; i++) {
        sums[i] = i ? sums[i - 1] : 0;
        FOR_EACH_ACTIVITY (activity, work, ((Span){i - 1, i}))
            if (!is_wanted || is_wanted[activity->account]) sums[i] += activity->count;
    }
    return sums;
}

static double cpu_share(const Work *work, int bucket) {
    double seconds = work_seconds(work, (Span){bucket - 1, bucket});
    return seconds > 0
               ? fmin((work->buckets[bucket].cpu - work->buckets[bucket - 1].cpu) / seconds, 1)
               : 0;
}

static void count_cpu(Work *work) {
    double all = 0, usual = 0; /* of the buckets without new code: start-up is often far busier */
    for (int i = 1; i <= work->whole.end; i++) {
        if (work_new_sites(work, (Span){i - 1, i}) > 0) continue;
        double cpu = work->buckets[i].cpu - work->buckets[i - 1].cpu;
        all += cpu, usual += cpu * cpu_share(work, i);
    }
    if (all > 0) usual /= all;
    for (int i = 1; i <= work->whole.end; i++)
        work->cpu[i] = work->cpu[i - 1] + (cpu_share(work, i) * IDLER_BY > usual
                                               ? work->buckets[i].cpu - work->buckets[i - 1].cpu
                                               : 0);
}

Work work_of(const History *history) {
    guint count = history->buckets->len;
    Work work = {history,
                 (Bucket *)history->buckets->data,
                 {0, (int)count - 1},
                 .cpu = g_new0(double, count)};
    list_activities(&work);
    work.calls = work_calls_of(&work, NULL);
    count_cpu(&work);
    return work;
}

void work_clear(Work *work) {
    g_free(work->calls);
    g_free(work->cpu);
    g_free(work->activities);
    g_free(work->firsts);
}

int work_bucket_at(const Work *work, Span span, double share) {
    int bucket = span.start;
    while (bucket < span.end &&
           work_calls(work, (Span){span.start, bucket}) < share * work_calls(work, span))
        bucket++;
    return bucket;
}

/* The last bucket that ends within this share of the span's time. */
static int bucket_by_time(const Work *work, Span span, double share) {
    int bucket = span.start;
    while (bucket < span.end &&
           work_seconds(work, (Span){span.start, bucket + 1}) <= share * work_seconds(work, span))
        bucket++;
    return bucket;
}

double *work_in_quietest_quarter(const Work *work, Span span, BucketAt *bucket_at) {
    Span first = {span.start, bucket_at(work, span, 0.25)}, part = first;
    double *least = work_by_account(work, first);
    for (int quarter = 2; quarter <= 4; quarter++) {
        part = (Span){part.end, bucket_at(work, span, quarter / 4.0)};
        g_autofree double *calls = work_by_account(work, part);
        FOR_EACH_ACTIVITY (activity, work, first)
            least[activity->account] = fmin(least[activity->account], calls[activity->account]);
    }
    return least;
}

double *work_regular_calls(const Work *work, Span span) {
    g_autofree double *least = work_in_quietest_quarter(work, span, bucket_by_time);
    g_autofree bool *is_regular = g_new0(bool, work->history->accounts->len);
    FOR_EACH_ACTIVITY (activity, work, span)
        is_regular[activity->account] = least[activity->account] > 0;
    return work_calls_of(work, is_regular);
}

double *work_by_account(const Work *work, Span span) {
    double *counts = g_new0(double, work->history->accounts->len + 1);
    FOR_EACH_ACTIVITY (activity, work, span) counts[activity->account] += activity->count;
    return counts;
}

double work_shared(const Work *work, Span span, Span other) {
    g_autofree double *theirs = work_by_account(work, span_inside(other));
    double shared = 0, all = work_calls(work, span_inside(span));
    FOR_EACH_ACTIVITY (activity, work, span_inside(span))
        if (theirs[activity->account] > 0) shared += activity->count;
    return all > 0 ? shared / all : 1;
}

/* As if each account's blocks were all of its mean size. */
static double bytes_in(const Work *work, Span span) {
    double bytes = 0;
    FOR_EACH_ACTIVITY (activity, work, span) {
        const Totals *all = &AT(Account, work->history->accounts, activity->account).now;
        if (all->allocations)
            bytes += activity->count * BLOCK_UNIT * (double)all->allocated_bytes /
                     (double)all->allocations;
    }
    return bytes;
}

Phase work_phase(const Work *work, PhaseKind kind, Span span, const char *label) {
    return (Phase){kind,
                   span,
                   work->buckets[span.start].end,
                   work->buckets[span.end].end,
                   work_calls(work, span),
                   bytes_in(work, span),
                   label ? work_marks(work, span) + 1 : 0,
                   label};
}
