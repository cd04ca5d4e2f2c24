#include "report/verdict/work.h"

#include <math.h>

enum { FEW_CALLS = 16 };

static int last_of(const Work *work, const Calls *calls) {
    return MIN(calls->last, work->last_call[calls->account]);
}

static double busy_before(const Work *work, int bucket) {
    return work->buckets[MAX(bucket - 1, 0)].busy;
}

/* Folded calls are spread evenly over the time in which the image was busy. */
static double share_within(const Work *work, const Calls *calls, Span span) {
    int last = last_of(work, calls);
    double start = busy_before(work, calls->first), end = work->buckets[last].busy;
    if (calls->first >= last || end <= start) return last > span.start && last <= span.end;
    double overlap =
        fmin(end, work->buckets[span.end].busy) - fmax(start, work->buckets[span.start].busy);
    return fmax(overlap, 0) / (end - start);
}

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

static bool is_in_history(const Work *work, const Calls *calls) {
    return calls->first <= work->whole.end;
}

double *work_calls_of(const Work *work, const bool *is_wanted) {
    int count = work->whole.end + 1;
    double *sums = g_new0(double, count);
    g_autofree double *speeds_up = g_new0(double, count + 1); /* in calls per busy time */
    FOR_EACH_VALUE (Calls, calls, work->history->calls) {
        if (!is_in_history(work, calls) || (is_wanted && !is_wanted[calls->account])) continue;
        int last = last_of(work, calls);
        double busy = work->buckets[last].busy - busy_before(work, calls->first);
        if (calls->first >= last || busy <= 0) {
            sums[last] += calls->count;
        } else {
            speeds_up[calls->first] += calls->count / busy;
            speeds_up[last + 1] -= calls->count / busy;
        }
    }
    double pace = speeds_up[0];
    for (int i = 1; i < count; i++) {
        pace += speeds_up[i];
        sums[i] += sums[i - 1] + fmax(pace, 0) * (work->buckets[i].busy - busy_before(work, i));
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
                 NULL,
                 g_new0(double, count),
                 g_new0(uint16_t, history->accounts->len + 1)};
    FOR_EACH_VALUE (Calls, calls, history->calls) {
        if (!is_in_history(&work, calls)) continue;
        uint16_t *last = &work.last_call[calls->account];
        *last = MAX(*last, likely_end(&work, calls, !*last));
    }
    work.calls = work_calls_of(&work, NULL);
    count_cpu(&work);
    return work;
}

void work_clear(Work *work) {
    g_free(work->calls);
    g_free(work->cpu);
    g_free(work->last_call);
}

double work_weight(const Work *work, Span span) {
    double calls = work_calls(work, work->whole), seconds = work_seconds(work, work->whole);
    return ((calls > 0 ? work_calls(work, span) / calls : 0) +
            (seconds > 0 ? work_seconds(work, span) / seconds : 0)) /
           2;
}

double *work_by_account(const Work *work, Span span) {
    double *counts = g_new0(double, work->history->accounts->len + 1);
    FOR_EACH_VALUE (Calls, calls, work->history->calls)
        if (calls->last > span.start && calls->first <= span.end)
            counts[calls->account] += calls->count * share_within(work, calls, span);
    return counts;
}

double work_bytes(const Work *work, Span span) {
    g_autofree double *calls = work_by_account(work, span);
    double bytes = 0;
    for (guint i = 0; i < work->history->accounts->len; i++) {
        const Totals *all = &AT(Account, work->history->accounts, i).now;
        if (all->allocations)
            bytes +=
                calls[i] * BLOCK_UNIT * (double)all->allocated_bytes / (double)all->allocations;
    }
    return bytes;
}
