/* The part of a growing account's chart that the verdict left out as too young to count. With it,
 * a reader can take the growth of old blocks between any two chart times. */
#include "report/verdict/internal.h"

#include <math.h>

static double level_at_time(const Axis *axis, const Line *line, double time) {
    int point = MAX((int)count_up_to(axis->time, line->last + 1, time) - 1, 0);
    if (point == line->last) return line->level[point];
    double share = (time - axis->time[point]) / (axis->time[point + 1] - axis->time[point]);
    return line->level[point] + fmax(share, 0) * (line->level[point + 1] - line->level[point]);
}

void young_add(Series **young, const History *history, const Axis *axis, const Line *judged,
               const Account *account) {
    const double *times = (double *)history->chart_times->data;
    guint count = history->chart_times->len;
    guint first = count_up_to(times, count, axis->time[0]),
          past = count_up_to(times, count, axis->time[axis->last]);
    if (first >= past) return;
    Line old = line_part(axis, judged, account);
    g_autofree int64_t *levels = g_new0(int64_t, count), *sum = g_new0(int64_t, count);
    series_add_levels(account->chart, levels, count);
    series_add_levels(*young, sum, count);
    g_clear_pointer(young, g_free);
    for (guint i = 0; i < count; i++) {
        guint inside = CLAMP(i, first, past - 1);
        double level = level_at_time(axis, &old, times[inside]) * (axis->handles ? BLOCK_UNIT : 1);
        series_add(young, (Point){i, sum[i] + levels[inside] - llround(level)});
    }
}
