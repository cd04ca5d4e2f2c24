#include "report/verdict/candidate.h"

#include "base/format.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A cell that takes this many times the median was mostly idle. */
enum { IDLE_CELL = 3 };

static double working_seconds(const Axis *axis, int first, int last) {
    double paces[MOST_CELLS], sorted[MOST_CELLS], seconds = 0;
    int count = last - first;
    for (int i = 0; i < count; i++)
        sorted[i] = paces[i] = (axis->time[first + i + 1] - axis->time[first + i]) /
                               fmax(axis->x[first + i + 1] - axis->x[first + i], DBL_MIN);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    for (int i = 0; i < count; i++)
        seconds += (paces[i] > IDLE_CELL * sorted[count / 2] ? sorted[count / 2] : paces[i]) *
                   (axis->x[first + i + 1] - axis->x[first + i]);
    return seconds;
}

static Growth growth_of(const Axis *axis, const Curve *curve, const Judgement *judgement) {
    Slope slope = rate_of(axis, curve, judgement);
    int first = judgement->first, last = judgement->last;
    double x = axis->x[last] - axis->x[first], seconds = axis->seconds[last] - axis->seconds[first];
    double marks = axis->marks[axis->last] - axis->marks[0];
    double x_per_second = seconds > 0 ? x / seconds : 0;
    double x_per_iteration = axis->by_marks ? 1 : marks >= 2 ? axis->x[axis->last] / marks : NAN;
    const Line *line = judged_line(curve, judgement);
    int end = MIN(line->last + line->age, curve->all.last);
    double working = working_seconds(axis, first, last),
           passes = axis->passes[last] - axis->passes[first];
    return (Growth){
        .per_second = slope.per_x * x_per_second,
        .per_iteration = slope.per_x * x_per_iteration,
        .blocks_per_second = slope.blocks_per_x * x_per_second,
        .blocks_per_iteration = slope.blocks_per_x * x_per_iteration,
        .per_working_second = slope.per_x * (working > 0 ? x / working : x_per_second),
        .per_pass = passes > 0 ? slope.per_x * x / passes : NAN,
        .error = slope.per_x > 0 ? slope.error / slope.per_x : 0,
        .live = curve->all.level[end],
        .live_blocks = curve->all.blocks[end],
    };
}

/* Growth in some loops can be no more than a doubt. */
static void weigh_loop(Finding *finding, const Loop *loop, const Axis *axis) {
    double end = axis->time[axis->last];
    if (finding->verdict != VERDICT_GROWING) return;
    if (loop->kind == LOOP_MAYBE_LOADING) {
        finding->doubt = "it grew only in a first loop, which may be loading data";
        finding->remedy = g_intern_string(
            text("If it is, judge the rest with --from %.3fs; if not, judge it with --to %.3fs.",
                 end + 0.001, end));
    } else if (loop->kind == LOOP_MINOR) {
        finding->doubt = "it grew only in a small part of the work";
        finding->remedy = g_intern_string(
            text("Run that part for longer, or judge it alone with --from %.3fs --to %.3fs.",
                 axis->time[0], end));
    } else {
        return;
    }
    finding->verdict = VERDICT_INCONCLUSIVE;
}

Finding *finding_in_loop(const Loop *loop, const Axis *axis, const Curve *curve,
                         const Judgement *judgement, ProcessName process) {
    const Line *line = judged_line(curve, judgement);
    Growth growth = growth_of(axis, curve, judgement);
    if (!(growth.per_second > 0 || growth.per_iteration > 0)) return NULL;
    Finding *finding = finding_new((Finding){
        .verdict = judgement->verdict,
        .doubt = judgement->doubt,
        .remedy = "A run three times as long would settle it.",
        .is_material = judgement->verdict == VERDICT_GROWING || judgement->is_steady,
        .handles = axis->handles,
        .doubling = judgement->filling > 0,
        .device = -1,
        .stack = stack_intern(NULL, 0),
        .growth = growth,
        .start = axis->time[growth_start(axis, line)],
        .end = axis->time[line->last + line->age],
    });
    weigh_loop(finding, loop, axis);
    APPEND(Share, finding->shares, process, growth, finding->start, finding->end);
    for (int i = 0; i < SPARK_POINTS; i++)
        finding->spark[i] = line->level[point_at(axis, line, (i + 1.0) / SPARK_POINTS)];
    return finding;
}
