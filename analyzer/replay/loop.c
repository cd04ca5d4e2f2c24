#include "replay/loop.h"

#include <math.h>

enum { PROBES_PER_BUCKET = 32, IDLE_STRETCHES = 4, FEW_SITES = 16 };

/* Time with the few longest idle stretches cut down: knots of a piecewise linear map. */
typedef struct {
    GArray *wall, *active;
} Clock;

static double interpolate(const GArray *from, const GArray *to, double value) {
    size_t next = count_up_to((double *)from->data, from->len, value);
    if (!next || next == from->len) return AT(double, to, next ? next - 1 : 0);
    double share = (value - AT(double, from, next - 1)) /
                   (AT(double, from, next) - AT(double, from, next - 1));
    return AT(double, to, next - 1) + share * (AT(double, to, next) - AT(double, to, next - 1));
}

static double active_at(const Clock *clock, double time) {
    return interpolate(clock->wall, clock->active, time);
}

static void clock_clear(Clock *clock) {
    g_array_unref(clock->wall);
    g_array_unref(clock->active);
}

/* The shim samples resident memory only while the program allocates, so a gap between samples is
 * idle time. Gaps that recur are the loop's own pace, and stay. `image` is NULL for plain time. */
static Clock clock_between(const Image *image, double from, double to) {
    Clock clock = {ARRAY_OF(double), ARRAY_OF(double)};
    APPEND(double, clock.wall, from);
    for (guint i = 0; image && i < image->resident->len; i++) {
        double time = image_seconds(image, (double)AT(ResidentSample, image->resident, i).ticks);
        if (time > from && time < to) APPEND(double, clock.wall, time);
    }
    APPEND(double, clock.wall, to);

    g_autoptr(GArray) gaps = ARRAY_OF(double);
    const double *wall = (double *)clock.wall->data;
    for (guint i = 1; i < clock.wall->len; i++) APPEND(double, gaps, wall[i] - wall[i - 1]);
    g_array_sort(gaps, compare_doubles);
    double longest = gaps->len > 2 * IDLE_STRETCHES
                         ? 3 * AT(double, gaps, gaps->len - 1 - IDLE_STRETCHES)
                         : INFINITY;
    double active = 0;
    for (guint i = 0; i < clock.wall->len; i++)
        APPEND(double, clock.active, active += i ? fmin(wall[i] - wall[i - 1], longest) : 0);
    return clock;
}

static void divide_marks(Loop *loop, const Marks *marks, size_t first, size_t count,
                         const Clock *clock) {
    size_t buckets = MIN(count, LOOP_CELLS);
    const double *times = &AT(double, marks->times, first);
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        size_t low = bucket * count / buckets, high = (bucket + 1) * count / buckets;
        for (size_t i = low; i < high; i++) APPEND(Probe, loop->probes, times[i], i + 1 == high);
        APPEND(Bucket, loop->buckets, AT(double, marks->counts, first + low),
               active_at(clock, times[low]), times[low], times[high - 1]);
    }
    loop->by_marks = true;
}

/* Probes are spaced unevenly, so that they cannot keep step with a sawtooth. */
static void divide_time(Loop *loop, const Clock *clock, double from, double to, int buckets,
                        double base) {
    double width = (to - from) / buckets, jitter = 0;
    for (int bucket = 0; bucket < buckets; bucket++) {
        Bucket made = {.x = base + from + bucket * width};
        made.active = made.x;
        for (int i = 0; i < PROBES_PER_BUCKET; i++) {
            bool last = i + 1 == PROBES_PER_BUCKET;
            jitter = fmod(jitter * 7 + M_SQRT2 * (bucket + i), 1);
            double share = last ? 1 : (i + jitter) / PROBES_PER_BUCKET;
            made.end = interpolate(clock->active, clock->wall, from + (bucket + share) * width);
            if (!i) made.start = made.end;
            APPEND(Probe, loop->probes, made.end, last);
        }
        g_array_append_val(loop->buckets, made);
    }
}

/* Start-up keeps running new code, and a loop does not. Finds the last long stretch of active time
 * in which at most a twentieth of the sites first appear. */
static void quiet_stretch(const Image *image, const Clock *clock, double *start, double *end) {
    g_autoptr(GArray) births = ARRAY_OF(double);
    double from = AT(double, clock->wall, 0), to = AT(double, clock->wall, clock->wall->len - 1);
    APPEND(double, births, *start);
    FOR_EACH_VALUE (double, ticks, image->site_births) {
        double time = image_seconds(image, *ticks);
        if (time > from && time < to) APPEND(double, births, active_at(clock, time));
    }
    APPEND(double, births, *end);
    guint allowed = MAX(FEW_SITES, births->len / 20);
    const double *at = (double *)births->data;
    double longest = 0;
    for (guint i = 0; i + allowed < births->len; i++)
        longest = fmax(longest, at[i + allowed] - at[i]);
    double best = 0;
    for (guint i = 0; i + allowed < births->len; i++) {
        double length = at[i + allowed] - at[i];
        if (length < longest / 2 || (best > 0 && at[i] < *end && length <= best)) continue;
        best = length, *start = at[i], *end = at[i + allowed];
    }
}

static void find_by_activity(Loop *loop, const Image *image, const Clock *clock, double from,
                             double to) {
    double whole = active_at(clock, to), start = 0, end = whole;
    quiet_stretch(image, clock, &start, &end);
    bool distinct = end - start >= fmax(whole / 8, LOOP_MIN_SECONDS);
    if (distinct || whole >= 10 * LOOP_MIN_SECONDS) {
        divide_time(loop, clock, distinct ? start : 0, distinct ? end : whole, LOOP_CELLS, 0);
        loop->too_short = false;
        return;
    }
    /* Little but start-up. If the process then sat still for a good while, that is evidence too. */
    Clock plain = clock_between(NULL, from, to);
    divide_time(loop, &plain, 0, to - from, LOOP_CELLS, 0);
    loop->too_short = to - from < 2 * whole + LOOP_MIN_SECONDS;
    clock_clear(&plain);
}

static double last_own_mark(const Image *image) {
    double last = -INFINITY;
    FOR_EACH (Stream, stream, image->streams)
        if (stream && stream->mark_count)
            last = fmax(last, image_seconds(image, (double)stream->last_mark));
    return last;
}

static void count_marks(Loop *loop, const Marks *marks) {
    FOR_EACH_VALUE (Bucket, bucket, loop->buckets) {
        bucket->marks_at_start = marks_before(marks, bucket->start);
        bucket->marks_at_end = marks_before(marks, bucket->end);
    }
}

void loop_find(Loop *loop, const Image *image, const Marks *marks, double from, double to) {
    from = fmax(from, image->start);
    to = fmin(to, image_end(image));
    if (to <= from) return;
    const double *times = (double *)marks->times->data;
    size_t first = count_up_to(times, marks->times->len, nextafter(from, -INFINITY));
    size_t count = count_up_to(times, marks->times->len, to) - first;
    Clock clock = clock_between(image, from, to);

    /* A few marks are either a loop that was too short, or the stages of a long run. */
    bool few = count >= 2 && count < LEAST_MARKS && to - from < 20 * LOOP_MIN_SECONDS;
    if (count >= LEAST_MARKS || few) {
        size_t to_own = count_up_to(times + first, count, last_own_mark(image));
        loop->ends_at_own_mark = to_own >= MIN(count, MAX(count / 2, LEAST_MARKS));
        divide_marks(loop, marks, first, loop->ends_at_own_mark ? to_own : count, &clock);
        loop->too_short = few;
    } else {
        find_by_activity(loop, image, &clock, from, to);
    }
    clock_clear(&clock);
    count_marks(loop, marks);
}

void loop_extend(Loop *loop, const Marks *marks, double from, double to) {
    double start =
        loop->buckets->len ? AT(Bucket, loop->buckets, loop->buckets->len - 1).end : from;
    /* Buckets widen with the run, so their number grows only with its logarithm. */
    double width = fmax((to - from) / LOOP_CELLS, LOOP_MIN_SECONDS / 10);
    if (to - start < width) return;
    Clock clock = clock_between(NULL, start, to);
    divide_time(loop, &clock, 0, to - start, (int)((to - start) / width), start - from);
    loop->too_short = to - from < 10 * LOOP_MIN_SECONDS;
    clock_clear(&clock);
    count_marks(loop, marks);
}
