#include "verdict/curve.h"

#include <math.h>

int before_teardown(const double *levels, int count, int reach, double share) {
    if (count < 4) return count;
    double top = 0;
    for (int i = MAX(1, count - 1 - reach); i < count; i++)
        top = fmax(top, fmin(levels[i - 1], levels[i]));
    double fall = top - levels[count - 1];
    if (fall <= share * top) return count;
    int last = count - 1;
    for (; levels[last] < top - fall / 20; last--)
        if (levels[last] - levels[last - 1] > fall / 10)
            return count; /* it rose again: no teardown */
    return last + 1;
}

static guint judged_buckets(const History *history, const GArray *levels) {
    int count = (int)levels->len;
    if (history->loop.ends_at_own_mark || history->running) return count;
    count = before_teardown((double *)levels->data, count, count / 4, 0.02);
    /* The last bucket before the fall, or before the exit, may hold the first frees. */
    return count > 2 * LEAST_MARKS ? count - 1 : count;
}

Axis axis_for(const History *history, int domain) {
    const Loop *loop = &history->loop;
    const GArray *levels = history->domains[domain]->at_bucket;
    Axis axis = {.by_marks = loop->by_marks,
                 .too_short = loop->too_short,
                 .may_hold_teardown = !loop->ends_at_own_mark && !history->running,
                 .handles = history->domains[domain]->handles};
    guint count = judged_buckets(history, levels);
    if (!count) return axis;
    const Bucket *buckets = (Bucket *)loop->buckets->data;
    double width =
        count <= LOOP_CELLS ? 0 : (buckets[count - 1].x - buckets[0].x) / (LOOP_CELLS - 1);
    for (guint i = 0; i < count; i++) {
        if (axis.count < LOOP_CELLS && buckets[i].x >= buckets[0].x + axis.count * width) {
            axis.x[axis.count] = buckets[i].x;
            axis.active[axis.count++] = buckets[i].active;
        }
        axis.ends[axis.count - 1] = i + 1;
    }
    axis.start = buckets[0].start;
    axis.end = buckets[count - 1].end;
    axis.marks = buckets[count - 1].marks_at_end - buckets[0].marks_at_start;
    axis.level = AT(double, levels, count - 1);
    return axis;
}

int curve_cells(const Axis *axis, const Curve *curve) {
    int count = axis->count;
    return axis->may_hold_teardown ? before_teardown(curve->floor, count, count / 10, 0.5) : count;
}

void curve_add(Curve *curve, const Axis *axis, const Account *account) {
    double unit = axis->handles ? BLOCK_UNIT : 1;
    SeriesReader reader = series_read(account->loop);
    bool more = series_next(&reader);
    Point held = {0};
    guint bucket = 0;
    for (int cell = 0; cell < axis->count; cell++) {
        int64_t least = INT64_MAX;
        for (; bucket < axis->ends[cell]; bucket++) {
            if (more && reader.point.index == bucket) {
                held = reader.point;
                least = MIN(least, held.floor);
                more = series_next(&reader);
            } else {
                least = MIN(least, held.level);
            }
        }
        curve->floor[cell] += (double)least / unit;
        curve->blocks[cell] += (double)held.blocks / BLOCK_UNIT;
    }
    curve->live += (double)held.level / unit;
    curve->spread += account->spread;
    curve->allocated_bytes += (double)account->now.allocated_bytes;
}

void curve_add_all(Curve *curve, const Axis *axis, const GPtrArray *accounts) {
    FOR_EACH (Account, account, accounts) curve_add(curve, axis, account);
}
