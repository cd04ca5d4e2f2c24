#include "report/verdict/measure.h"

#include <math.h>

/* Containers grow by a factor within these: 1.125 in CPython's lists, up to 4 in its sets. */
#define LEAST_RESIZE 1.1
#define MOST_RESIZE 4.5
enum { FEW_BLOCKS = 4 };
/* Growth began after a wait of this share of the line, if it never waited nearly so long again. */
#define PAUSE_BEFORE_GROWTH (1.0 / 8)
/* With fewer steps than this, a slope is taken from end to end: a median would see only the flats.
 */
enum { STEPS_FOR_MEDIAN = 8 };

typedef struct {
    const double *x;
    double at[MOST_CELLS + 1];
    int last;
} Floor;

static Floor kept_of(const Axis *axis, const double *levels, int last) {
    Floor kept = {.x = axis->x, .last = last};
    for (int i = last; i >= 0; i--)
        kept.at[i] = i == last ? levels[i] : MIN(levels[i], kept.at[i + 1]);
    return kept;
}

static double step_at(const Floor *kept, int point) {
    return kept->at[point] - kept->at[point - 1];
}
static double place_of(const Floor *kept, int point) {
    return kept->x[point] / kept->x[kept->last];
}

static int steps_between(const Floor *kept, int first, int last) {
    int count = 0;
    for (int i = first + 1; i <= last; i++) count += step_at(kept, i) > 0;
    return count;
}

int point_at(const Axis *axis, const Line *line, double share) {
    return (int)count_up_to(axis->x, line->last + 1, share * axis->x[line->last]) - 1;
}

static double gain_between(const Floor *kept, int first, int last, double share) {
    double length = place_of(kept, last) - place_of(kept, first);
    return length > 0 ? (kept->at[last] - kept->at[first]) * share / length : 0;
}

static double mean_between(const Line *line, int first, int last) {
    double sum = 0;
    for (int i = first; i <= last; i++) sum += line->level[i];
    return sum / (last - first + 1);
}

static int falls_of(const Line *line, int first, double depth) {
    int count = 0;
    double top = line->level[first];
    for (int i = first; i <= line->last && depth > 0; i++) {
        top = MAX(top, line->level[i]);
        if (top - line->level[i] >= depth) count++, top = line->level[i];
    }
    return count;
}

/* Steps that come at random differ from one cell to the next, and a trend hardly does. */
static double unevenness_after(const Floor *kept, int first) {
    double squares = 0;
    for (int i = MAX(first + 1, 2); i <= kept->last; i++)
        squares += pow(step_at(kept, i) - step_at(kept, i - 1), 2);
    return sqrt(squares / 4);
}

static void measure_steps(Measures *out, const Floor *kept, int first) {
    __auto_type steps = &out->steps;
    steps->shortest_gap = steps->smallest = INFINITY;
    for (int i = first + 1; i <= kept->last; i++) {
        if (step_at(kept, i) <= 0) continue;
        double place = place_of(kept, i);
        if (steps->count++) {
            steps->shortest_gap = fmin(steps->shortest_gap, place - steps->end);
            steps->longest_gap = fmax(steps->longest_gap, place - steps->end);
        } else {
            steps->first = i, steps->start = place;
        }
        steps->last = i, steps->end = place;
        steps->smallest = fmin(steps->smallest, step_at(kept, i));
        steps->largest = fmax(steps->largest, step_at(kept, i));
    }
    for (int i = kept->last, flat = 0; i > 0 && flat < 2; i--) {
        flat = step_at(kept, i) > 0 ? 0 : flat + 1;
        out->streak += !flat;
    }
}

/* A buffer is full at each resize, so the steps give the pace at which it fills. */
static void measure_resizes(Measures *out, const Floor *kept, const Line *line) {
    __auto_type resizes = &out->resizes;
    double *paces[] = {&resizes->pace, &resizes->earlier_paces[0], &resizes->earlier_paces[1]};
    int latest = 0;
    for (int i = kept->last, later = 0; i > 0 && resizes->count <= (int)G_N_ELEMENTS(paces); i--) {
        if (step_at(kept, i) <= 0) continue;
        double factor = kept->at[i] / kept->at[i - 1];
        if (!(factor >= LEAST_RESIZE && factor <= MOST_RESIZE)) break;
        if (later)
            *paces[resizes->count - 1] =
                (kept->at[later - 1] - kept->at[i - 1]) / (kept->x[later] - kept->x[i]);
        else
            latest = i;
        later = i;
        resizes->count++;
    }
    if (!latest) return;
    resizes->room = step_at(kept, latest);
    resizes->filled = kept->at[latest] / resizes->pace / kept->x[kept->last];
    resizes->adds_blocks =
        line->blocks[latest] > LEAST_RESIZE * line->blocks[latest - 1] + FEW_BLOCKS;
    resizes->used = (kept->x[kept->last] - kept->x[latest]) * resizes->pace / resizes->room;
}

Measures measure(const Axis *axis, const Line *line) {
    if (line->last < 1 || axis->x[line->last] <= 0) return (Measures){0};
    Floor kept = kept_of(axis, line->level, line->last);
    int at[9]; /* the points that end each eighth */
    for (int n = 0; n <= 8; n++) at[n] = point_at(axis, line, n / 8.0);
    Measures out = {
        .cells = line->last - at[4],
        .size = kept.at[line->last],
        .rise = kept.at[line->last] - kept.at[at[4]],
        .unevenness = unevenness_after(&kept, at[4]),
        .fall = largest_fall(line->level, at[2], line->last),
        .shift = mean_between(line, at[6], at[8]) - mean_between(line, at[2], at[4]),
        .late_steps = steps_between(&kept, at[4], at[8]),
        .final_steps = steps_between(&kept, at[6], at[8]),
    };
    out.deep_falls = falls_of(line, at[2], out.fall / 2);
    for (int n = 0; n < 8; n++) out.eighths[n] = gain_between(&kept, at[n], at[n + 1], 1.0 / 8);
    for (int n = 0; n < 8; n += 2)
        out.quarters[n / 2] = gain_between(&kept, at[n], at[n + 2], 0.25);
    measure_steps(&out, &kept, at[1]);
    measure_resizes(&out, &kept, line);
    return out;
}

int growth_start(const Axis *axis, const Line *line) {
    Floor kept = kept_of(axis, line->level, line->last);
    double longest = 0; /* of the waits between the steps after `step` */
    int step = 0, later_steps = 0;
    for (int i = line->last; i >= 0; i--) {
        if (i && step_at(&kept, i) <= 0) continue;
        double wait = step ? place_of(&kept, step) - place_of(&kept, i) : 0;
        if (later_steps++ > 2 && wait > fmax(PAUSE_BEFORE_GROWTH, 3 * longest)) return step - 1;
        longest = fmax(longest, wait);
        step = i;
    }
    return 0;
}

/* Theil-Sen, over pairs of points far enough apart to span a staircase's steps. */
static double median_slope(const Floor *kept, int first, int last, int apart) {
    g_autoptr(GArray) slopes = ARRAY_OF(double);
    for (int i = first; i < last; i++)
        for (int j = i + apart; j <= last; j++)
            if (kept->x[j] > kept->x[i])
                APPEND(double, slopes, (kept->at[j] - kept->at[i]) / (kept->x[j] - kept->x[i]));
    if (!slopes->len) return 0;
    g_array_sort(slopes, compare_doubles);
    return (AT(double, slopes, slopes->len / 2) + AT(double, slopes, (slopes->len - 1) / 2)) / 2;
}

Slope slope_between(const Axis *axis, const Line *line, double quantum, int first, int last) {
    double length = axis->x[last] - axis->x[first];
    if (length <= 0) return (Slope){0};
    if (quantum > 0) {
        /* A sum of samples is unbiased, and a median of them is not. */
        double rise = line->level[last] - line->level[first];
        double noise = largest_fall(line->level, first, last) / 2;
        return (Slope){rise / length, (line->blocks[last] - line->blocks[first]) / length,
                       1.96 * sqrt(quantum * (fmax(rise, 0) + quantum) + noise * noise) / length};
    }
    Floor levels = kept_of(axis, line->level, line->last);
    Floor blocks = kept_of(axis, line->blocks, line->last);
    int apart = steps_between(&levels, first, last) < STEPS_FOR_MEDIAN
                    ? last - first
                    : MAX(1, (last - first) * 2 / 3);
    return (Slope){median_slope(&levels, first, last, apart),
                   median_slope(&blocks, first, last, apart)};
}
