#include "replay/past.h"

#include "replay/joins.h"

#include <math.h>

static double end_of(const History *history, guint bucket) {
    return AT(Bucket, history->buckets, bucket).end;
}

static bool is_compacted(const History *history, double time) {
    return history->compacted_buckets && time > history->start &&
           time < end_of(history, history->compacted_buckets - 1);
}

static guint nearest_bucket(const History *history, double time) {
    guint best = 0;
    for (guint i = 1; i < history->compacted_buckets; i++)
        if (fabs(end_of(history, i) - time) <= fabs(end_of(history, best) - time)) best = i;
    return best;
}

/* `points[n]` is the first chart point at or after the end of bucket n. The chart's last point is
 * left to the replay. */
static void chart_account(Replay *replay, uint32_t number, const guint *points, int64_t *changes) {
    Account *account = &AT(Account, replay->history->accounts, number - 1);
    SeriesReader reader = series_read(account->levels);
    int64_t level = 0;
    for (bool more = series_next(&reader); more && points[reader.point.index] < replay->charted;) {
        guint point = points[reader.point.index];
        changes[point] += reader.point.level - level;
        level = reader.point.level;
        more = series_next(&reader);
        if (replay->history->charts_sites && (!more || points[reader.point.index] != point))
            series_add(&account->chart, (Point){point, level});
    }
    if (replay->ledger->chart_changes && account_counts(account)) {
        account->in_chart = true;
        g_array_append_val(replay->ledger->chart_changes, number);
    }
}

static void chart_domain(Replay *replay, int number, const guint *points) {
    History *history = replay->history;
    Domain *domain = history->domains[number];
    g_autofree int64_t *changes = g_new0(int64_t, replay->charted + 1),
                       *highs = g_new0(int64_t, replay->charted + 1);
    for (guint i = 0; i < history->accounts->len; i++)
        if (AT(Account, history->accounts, i).domain == number)
            chart_account(replay, i + 1, points, changes);
    for (guint i = 0; i < MIN(domain->bucket_highs->len, history->compacted_buckets); i++)
        highs[points[i]] = MAX(highs[points[i]], AT(int64_t, domain->bucket_highs, i));
    int64_t level = 0;
    for (guint point = 0; point < replay->charted; point++) {
        level += changes[point];
        APPEND(double, domain->level, domain_level(domain, level));
        APPEND(double, domain->high, domain_level(domain, MAX(highs[point], level)));
    }
    domain->interval_peak = MAX(domain->interval_peak, highs[replay->charted]);
}

void past_chart(Replay *replay) {
    History *history = replay->history;
    const GArray *times = history->chart_times;
    if (!history->compacted_buckets || !times->len) return;
    g_autofree guint *points = g_new(guint, history->compacted_buckets);
    for (guint i = 0; i < history->compacted_buckets; i++)
        replay->charted = points[i] = count_up_to((double *)times->data, times->len - 1,
                                                  nextafter(end_of(history, i), -INFINITY));
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++)
        if (history->domains[number]) chart_domain(replay, number, points);
}

/* Live amounts are exact. The counts of calls up to then are each account's share of its whole. */
void past_moment(Replay *replay) {
    History *history = replay->history;
    bool is_before_start = history->compacted_buckets && history->moment_time <= history->start;
    if (!is_before_start && !is_compacted(history, history->moment_time)) return;
    history->moment = ARRAY_OF(Totals);
    if (is_before_start) return;
    guint bucket = nearest_bucket(history, history->moment_time), count = history->accounts->len;
    history->moment_time = end_of(history, bucket);
    g_autofree double *made = g_new0(double, count + 1), *all = g_new0(double, count + 1);
    FOR_EACH_VALUE (Calls, calls, history->calls) {
        all[calls->account] += calls->count;
        made[calls->account] += calls->first <= bucket ? calls->count : 0;
    }
    for (guint i = 0; i < count; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        Point point = {0};
        for (SeriesReader in = series_read(account->levels);
             series_next(&in) && in.point.index <= bucket;)
            point = in.point;
        double share = all[i] > 0 ? made[i] / all[i] : 0;
        APPEND(Totals, history->moment,
               {history->domains[account->domain]->handles ? 0 : point.level, point.blocks},
               llround(share * (double)account->now.allocations),
               llround(share * (double)account->now.allocated_bytes));
    }
}

void past_select(Replay *replay, double *from, double *to) {
    History *history = replay->history;
    guint count = history->compacted_buckets, first = 0, end = count;
    if (!count) return;
    double last = end_of(history, count - 1);
    if (is_compacted(history, *from))
        *from = end_of(history, first = nearest_bucket(history, *from));
    if (is_compacted(history, *to))
        *to = end_of(history, (end = nearest_bucket(history, *to) + 1) - 1);
    if (*from >= last || *to <= history->start) end = 0;
    if (!first && end == count) return;

    g_autofree bool *is_kept = g_new0(bool, count);
    for (guint i = first; i < end; i++) is_kept[i] = true;
    join_buckets(replay->ledger, is_kept);
    if (first < end) return;
    /* All of it is in the open bucket now, whose end must record each account's level. */
    g_array_set_size(history->stops, replay->stops_made = 0);
    for (guint i = 0; i < history->accounts->len; i++)
        bucket_touch(&replay->ledger->bucket, &AT(Account, history->accounts, i), i + 1);
}
