#include "report/verdict/candidate.h"

#include "base/format.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A cell that takes this many times the median was mostly idle, if it is also this share of the
 * whole time. Briefer pauses are the rhythm of the work, as between a collector's bursts. */
enum { IDLE_CELL = 3 };
#define LEAST_PAUSE 0.125

static double working_seconds(const Axis *axis, int first, int last) {
    double paces[MOST_CELLS], sorted[MOST_CELLS], seconds = 0;
    int count = last - first;
    for (int i = 0; i < count; i++)
        sorted[i] = paces[i] = (axis->time[first + i + 1] - axis->time[first + i]) /
                               fmax(axis->x[first + i + 1] - axis->x[first + i], DBL_MIN);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    for (int i = 0; i < count; i++) {
        double x = axis->x[first + i + 1] - axis->x[first + i];
        bool is_idle = paces[i] > IDLE_CELL * sorted[count / 2] &&
                       paces[i] * x >= LEAST_PAUSE * (axis->time[last] - axis->time[first]);
        seconds += (is_idle ? sorted[count / 2] : paces[i]) * x;
    }
    /* So are pauses that leave next to no time for it. */
    double whole = axis->time[last] - axis->time[first];
    return is_minor_beside(seconds, whole) ? whole : seconds;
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
        .iterations =
            marks >= 2 ? axis->has_own_marks * marks : axis->passes[axis->last] - axis->passes[0],
        .error = slope.per_x > 0 ? slope.error / slope.per_x : 0,
        .live = curve->all.level[end],
        .live_blocks = curve->all.blocks[end],
        .estimated = fmin(curve->estimated, curve->all.level[end]),
    };
}

Finding *finding_on_axis(const Axis *axis, const Curve *curve, const Judgement *judgement,
                         ProcessName process) {
    const Line *line = judged_line(curve, judgement);
    Growth growth = growth_of(axis, curve, judgement);
    if (!(growth.per_second > 0 || growth.per_iteration > 0)) return NULL;
    Finding *finding = finding_new((Finding){
        .evidence = {judgement->verdict, judgement->doubt, judgement->is_steady, judgement->gain,
                     axis->level, *axis->phase},
        .handles = axis->handles,
        .doubling = judgement->filling > 0,
        .device = -1,
        .stack = stack_intern(NULL, 0),
        .growth = growth,
        .start = axis->time[growth_start(axis, line)],
        .end = axis->time[line->last + line->age],
    });
    APPEND(Share, finding->shares, process, growth, finding->start, finding->end);
    for (int i = 0; i < SPARK_POINTS; i++)
        finding->spark[i] = line->level[point_at(axis, line, (i + 1.0) / SPARK_POINTS)];
    return finding;
}
