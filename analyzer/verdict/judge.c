#include "verdict/judge.h"

#include <math.h>
#include <stdlib.h>

/* What a curve keeps: at each cell, the least it will ever hold again. That removes sawteeth. */
typedef struct {
    const double *x;
    double kept[LOOP_CELLS];
    int last;              /* the last cell that counts */
    int rises[LOOP_CELLS]; /* the cells at which `kept` rises */
    int rise_count;
    int collections; /* falls of about the largest size */
    bool jitters;    /* it falls often, if only a little */
    double shift;    /* of its mean, from the second quarter to the last */
    double drop, quantum;
} Shape;

static void keep_least(const double *values, int last, double *kept) {
    for (int i = last; i >= 0; i--) kept[i] = i == last ? values[i] : fmin(values[i], kept[i + 1]);
}

static double largest_drop(const double *values, int first, int last) {
    double top = values[first], drop = 0;
    for (int i = first; i <= last; i++) {
        top = fmax(top, values[i]);
        drop = fmax(drop, top - values[i]);
    }
    return drop;
}

/* A sawtooth's last tooth has not been collected yet, so it is no evidence. A tail much longer
 * than any tooth is, and then the old falls no longer speak against it. */
static void cut_last_tooth(Shape *shape, const double *values) {
    shape->drop = largest_drop(values, shape->last / 4, shape->last);
    if (shape->drop <= 0) return;
    int previous = 0, longest = 0;
    double top = values[0];
    for (int i = 1; i <= shape->last; i++) {
        top = fmax(top, values[i]);
        if (top - values[i] < shape->drop / 2) continue;
        while (i < shape->last && values[i + 1] < values[i]) i++;
        longest = MAX(longest, i - previous);
        previous = i;
        top = values[i];
        shape->collections++;
    }
    bool tooth_is_due = shape->last - previous <= longest + longest / 2;
    double tail = values[shape->last] - values[previous];
    if (tooth_is_due && tail <= 2 * shape->drop && previous >= shape->last / 2)
        shape->last = previous;
    else if (!tooth_is_due)
        shape->drop = largest_drop(values, MAX(previous, shape->last / 4), shape->last);
}

static Shape shape_of(const Axis *axis, const Curve *curve) {
    Shape shape = {
        .x = axis->x, .last = curve_cells(axis, curve) - 1, .quantum = curve_quantum(curve)};
    cut_last_tooth(&shape, curve->floor);
    keep_least(curve->floor, shape.last, shape.kept);
    for (int i = 1; i <= shape.last; i++)
        if (shape.kept[i] > shape.kept[i - 1]) shape.rises[shape.rise_count++] = i;
    int falls = 0, quarter = (shape.last + 1) / 4;
    for (int i = quarter + 1; i <= shape.last; i++) falls += curve->floor[i] < curve->floor[i - 1];
    shape.jitters = falls > shape.last / 8;
    for (int i = 0; i < quarter; i++)
        shape.shift += (curve->floor[shape.last - i] - curve->floor[quarter + i]) / quarter;
    return shape;
}

/* The cell that ends the n-th eighth. */
static int eighth(const Shape *shape, int n) { return shape->last * n / 8; }

static double gain(const Shape *shape, int from, int to) {
    return shape->kept[eighth(shape, to)] - shape->kept[eighth(shape, from)];
}

/* The gain between two eighths, scaled to exactly a quarter of the stretch. */
static double quarter_gain(const Shape *shape, int from, double extra) {
    double width = shape->x[eighth(shape, from + 2)] - shape->x[eighth(shape, from)];
    return width > 0 ? (gain(shape, from, from + 2) + extra) *
                           (shape->x[shape->last] - shape->x[0]) / 4 / width
                     : 0;
}

static int rises_after(const Shape *shape, int cell) {
    int count = 0;
    for (int i = 0; i < shape->rise_count; i++) count += shape->rises[i] > cell;
    return count;
}

static int rising_eighths(const Shape *shape, int from) {
    int count = 0;
    for (int n = from; n < 8; n++)
        count += gain(shape, n, n + 1) > gain(shape, from, 8) / (5 * (8 - from));
    return count;
}

/* How far two quarters of steady growth can differ by where the steps happen to fall. */
static double unevenness(const Shape *shape) {
    double least = INFINITY, most = 0;
    for (int i = eighth(shape, 4) + 1; i <= shape->last; i++) {
        least = fmin(least, shape->kept[i] - shape->kept[i - 1]);
        most = fmax(most, shape->kept[i] - shape->kept[i - 1]);
    }
    return most - least + 2 * sqrt(shape->quantum * gain(shape, 4, 8));
}

static void rise_gaps(const Shape *shape, int first, int *shortest, int *longest) {
    *shortest = LOOP_CELLS, *longest = 0;
    for (int i = first + 1; i < shape->rise_count; i++) {
        *shortest = MIN(*shortest, shape->rises[i] - shape->rises[i - 1]);
        *longest = MAX(*longest, shape->rises[i] - shape->rises[i - 1]);
    }
}

static bool has_stalled(const Shape *shape) {
    int shortest, longest, still = shape->last - shape->rises[shape->rise_count - 1];
    rise_gaps(shape, shape->rise_count - rises_after(shape, eighth(shape, 2)), &shortest, &longest);
    return still > MAX(2 * longest, shape->last / (shape->quantum > 0 ? 4 : 10));
}

/* Like steps at like intervals, with the next not overdue. */
static bool comes_in_bursts(const Shape *shape) {
    int count = rises_after(shape, eighth(shape, 1)), first = shape->rise_count - count, shortest,
        longest;
    if (count < 3 || shape->rise_count + (shape->kept[0] > 0) < 4) return false;
    rise_gaps(shape, first, &shortest, &longest);
    double least = INFINITY, most = 0;
    for (int i = first; i < shape->rise_count; i++) {
        double step = shape->kept[shape->rises[i]] - shape->kept[shape->rises[i] - 1];
        least = fmin(least, step), most = fmax(most, step);
    }
    return shortest > 1 && longest <= shortest + shortest / 3 + 1 && most <= 1.5 * least &&
           shape->rises[first] <= eighth(shape, 1) + longest + 1 &&
           shape->last - shape->rises[shape->rise_count - 1] <= longest + 1;
}

/* A buffer is full at each step, so the steps give the rate at which it fills. */
static double doubling_rate(const Shape *shape) {
    if (shape->rise_count < 4) return 0;
    const int *rise = &shape->rises[shape->rise_count - 4];
    double rates[3];
    for (int i = 0; i < 4; i++) {
        double before = shape->kept[rise[i] - 1], factor = shape->kept[rise[i]] / before;
        if (!(factor >= 1.1 && factor <= 4.5)) return 0;
        if (i)
            rates[i - 1] = (before - shape->kept[rise[i - 1] - 1]) /
                           (shape->x[rise[i]] - shape->x[rise[i - 1]]);
    }
    bool steady = fmax(rates[1], rates[2]) < 1.6 * fmin(rates[1], rates[2]) &&
                  fmax(rates[0], rates[2]) < 3 * fmin(rates[0], rates[2]);
    double room = shape->kept[rise[3]] - shape->kept[rise[3] - 1];
    bool overdue = (shape->x[shape->last] - shape->x[rise[3]]) * rates[2] > 1.15 * room;
    bool widening = rise[3] - rise[2] > rise[1] - rise[0] + 1 && rise[3] >= eighth(shape, 3);
    return steady && widening && !overdue && shape->drop < room / 4 ? rates[2] : 0;
}

static Verdict doubt(Judgement *out, const char *why) {
    out->doubt = why;
    return VERDICT_INCONCLUSIVE;
}

/* A full cache jitters by a small part of its size, and can wander one way for a while. Noise that
 * happens to end on a high has gained its whole range, but its mean has hardly moved. */
static bool is_above_noise(const Shape *shape, double gained, bool sizeable) {
    if (!shape->jitters) return gained > (sizeable ? 1 : 3) * shape->drop;
    return fmin(gained, shape->shift) > (sizeable ? 1.5 : 6) * shape->drop;
}

static Verdict weigh(const Shape *shape, Judgement *out) {
    if (out->doubling > 0) return VERDICT_GROWING;
    if (out->gain <= 0 || has_stalled(shape)) return VERDICT_BOUNDED;
    bool sizeable = out->gain >= shape->kept[shape->last] / 6;
    bool above_noise = is_above_noise(shape, out->gain, sizeable);
    if (above_noise && comes_in_bursts(shape)) return VERDICT_GROWING;
    if (out->steps < 3) return VERDICT_BOUNDED;

    int cells = shape->last - eighth(shape, 4);
    bool many_steps = out->steps >= MIN(8, cells - cells / 4);
    bool troughs_climb = (sizeable || out->gain > shape->drop) && shape->collections >= 6 &&
                         shape->last >= 32 && rising_eighths(shape, 1) == 7;
    if (!troughs_climb && !above_noise && sizeable && fmin(out->gain, shape->shift) > shape->drop)
        return doubt(out, "its rise is small beside its swings");
    if (!troughs_climb && (!above_noise || !(many_steps || sizeable))) return VERDICT_BOUNDED;

    double second = quarter_gain(shape, 2, 0), third = quarter_gain(shape, 4, 0);
    double fourth = quarter_gain(shape, 6, unevenness(shape));
    if (third < 0.9 * second && fourth < 0.8 * third)
        return fourth < 0.55 * third ? VERDICT_BOUNDED
                                     : doubt(out, "it is slowing down, and may level off");
    bool throughout = rising_eighths(shape, 4) >= 3 || (cells < 8 && many_steps);
    if (throughout && (many_steps || (out->steps >= 4 && second > 0))) return VERDICT_GROWING;
    if (!sizeable) return VERDICT_BOUNDED;
    return doubt(out,
                 gain(shape, 0, 4) > 0 ? "it rose in only a few steps" : "it began to rise late");
}

Judgement judge(const Axis *axis, const Curve *curve) {
    Judgement out = {0};
    if (axis->count < 2) return out;
    Shape shape = shape_of(axis, curve);
    out.gain = gain(&shape, 4, 8);
    out.drop = shape.drop;
    out.steps = rises_after(&shape, eighth(&shape, 4));
    out.first = eighth(&shape, 4);
    out.last = shape.last;
    if (axis->too_short) {
        if (out.gain > out.drop) out.verdict = doubt(&out, "the run is too short");
        return out;
    }
    out.doubling = doubling_rate(&shape);
    out.verdict = weigh(&shape, &out);
    if (out.doubling > 0) out.gain = out.doubling * (axis->x[out.last] - axis->x[out.first]);

    /* More of the run gives a steadier rate, where warm-up is surely over. */
    double second = quarter_gain(&shape, 2, 0), later = gain(&shape, 4, 8) / 2;
    if (shape.quantum > 0 || fabs(second - later) <= 0.15 * later + unevenness(&shape))
        out.first = eighth(&shape, 2);
    if (out.steps < 8 && comes_in_bursts(&shape)) {
        out.first = shape.rises[shape.rise_count - rises_after(&shape, eighth(&shape, 1))];
        out.last = shape.rises[shape.rise_count - 1];
    }
    return out;
}

/* Theil-Sen, over pairs of cells at least `apart`, enough to span a staircase's steps. */
static double robust_slope(const double *x, const double *values, int first, int last, int apart) {
    double kept[LOOP_CELLS];
    keep_least(values, last, kept);
    g_autoptr(GArray) slopes = ARRAY_OF(double);
    for (int i = first; i < last; i++)
        for (int j = i + apart; j <= last; j++)
            if (x[j] > x[i]) APPEND(double, slopes, (kept[j] - kept[i]) / (x[j] - x[i]));
    g_array_sort(slopes, compare_doubles);
    return slopes->len
               ? (AT(double, slopes, slopes->len / 2) + AT(double, slopes, (slopes->len - 1) / 2)) /
                     2
               : 0;
}

Slope slope_of(const Axis *axis, const Curve *curve, const Judgement *judgement) {
    int first = judgement->first, last = judgement->last;
    double span = axis->x[last] - axis->x[first],
           seconds = axis->active[last] - axis->active[first];
    if (span <= 0) return (Slope){0};
    Slope slope = {.x_per_second = seconds > 0 ? span / seconds : 0};
    double quantum = curve_quantum(curve), rise = curve->floor[last] - curve->floor[first];
    if (quantum > 0) {
        /* A sum of samples is unbiased, and a median of them is not. */
        double noise = judgement->drop / 2;
        slope.per_x = rise / span;
        slope.blocks_per_x = (curve->blocks[last] - curve->blocks[first]) / span;
        slope.error = 1.96 * sqrt(quantum * (fmax(rise, 0) + quantum) + noise * noise) / span;
    } else {
        int apart = judgement->steps < 8 ? last - first : MAX(1, (last - first) * 2 / 3);
        slope.per_x = robust_slope(axis->x, curve->floor, first, last, apart);
        slope.blocks_per_x = robust_slope(axis->x, curve->blocks, first, last, apart);
    }
    if (judgement->doubling > 0 && quantum == 0) slope.per_x = judgement->doubling;
    return slope;
}
