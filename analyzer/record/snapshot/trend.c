#include "record/snapshot/trend.h"

/* Start-up lasts while modules are imported, or the count of functions grows by this factor, within
 * so many of the shim's samples. A program that does either for ever is watched from these ages on.
 */
#define NEW_CODE 1.005
enum { QUIET_SAMPLES = 4 };
#define LONGEST_IMPORTS 120.0
#define LONGEST_NEW_CODE 5.0 /* after the last import */

/* A window lasts this share of the time since start-up, and at least so many seconds. */
#define WINDOW_SHARE 0.15
#define SHORTEST_WINDOW 0.03
/* After a snapshot, that time must grow by this factor before the next. */
#define SNAPSHOT_GROWTH 1.6

/* A floor rises if it is higher by one of these. */
static const Amounts least_rise = {{[GAUGE_SIZE] = 256 << 10,
                                    [GAUGE_RESIDENT] = 256 << 10,
                                    [GAUGE_OBJECTS] = 100,
                                    [GAUGE_GPU_BLOCKS] = 8}};
/* The first rises may be caches that fill, so they must go on for this share of the start-up's
 * time, or be many. Fewer are needed once they add up to a share of all. */
#define LEAST_TIME_SHARE 0.3
enum { LEAST_RISES = 4, MANY_RISES = 10, LEAST_STEEP_RISES = 2 };
#define STEEP_SHARE 0.05
/* A GPU has few blocks, and the first step of training alone makes them rise steeply a few times.
 */
enum { LEAST_GPU_RISES = 6 };

/* A program that lived for less ends without a wait. One that has worked for longer has had its
 * windows. */
#define SHORTEST_LIFE 0.5
#define LONGEST_BRIEF_LOOP 1.0
/* Nor does one wait that has had a snapshot, unless it then gained this many times as much. */
enum { MOSTLY_AFTER = 4 };

static bool is_steep(Amounts first, Amounts now, Gauge gauge) {
    int64_t rise = now.of[gauge] - first.of[gauge];
    return rise >= least_rise.of[gauge] && (double)rise >= STEEP_SHARE * (double)first.of[gauge];
}

bool trend_takes_any_rise;

static bool is_sure(const Trend *trend, double age) {
    if (trend_takes_any_rise) return trend->rises;
    for (Gauge gauge = 0; gauge < GAUGES; gauge++)
        if (is_steep(trend->first, trend->highest, gauge) &&
            trend->rises >= (gauge == GAUGE_GPU_BLOCKS ? LEAST_GPU_RISES : LEAST_STEEP_RISES))
            return true;
    return trend->rises >= MANY_RISES ||
           (trend->rises >= LEAST_RISES && age - trend->start >= LEAST_TIME_SHARE * trend->start);
}

/* Starts all over if new code has run. Returns whether that was lately. */
static bool runs_new_code(Trend *trend, double age, TraceActivity activity, Amounts now) {
    bool imports =
        activity.import_sites != trend->at_new_code.import_sites && age < LONGEST_IMPORTS;
    double last_import = imports ? age : trend->last_import;
    if (age > last_import + LONGEST_NEW_CODE) return false;
    if (imports || activity.functions > NEW_CODE * trend->at_new_code.functions)
        *trend = (Trend){activity, now, age, last_import};
    return activity.samples < trend->at_new_code.samples + QUIET_SAMPLES;
}

/* Returns whether the floor is the highest so far. */
static bool end_window(Trend *trend) {
    if (!trend->windows++) trend->first = trend->highest = trend->floor;
    bool rose = false;
    for (Gauge gauge = 0; gauge < GAUGES; gauge++)
        if (trend->floor.of[gauge] >= trend->highest.of[gauge] + least_rise.of[gauge])
            trend->highest.of[gauge] = trend->floor.of[gauge], rose = true;
    trend->rises += rose;
    return rose;
}

bool trend_rises(Trend *trend, double age, TraceActivity activity, Amounts now) {
    bool owes_snapshot = is_sure(trend, age) && trend->next_snapshot <= 0;
    if (!owes_snapshot && runs_new_code(trend, age, activity, now)) return false;
    if (trend_is_starting(trend))
        trend->start = age, trend->window_end = age + SHORTEST_WINDOW, trend->floor = now;
    for (Gauge gauge = 0; gauge < GAUGES; gauge++)
        trend->floor.of[gauge] = MIN(trend->floor.of[gauge], now.of[gauge]);
    if (age < trend->window_end) return false;

    bool rose = end_window(trend);
    trend->floor = now;
    trend->window_end = age + MAX(SHORTEST_WINDOW, WINDOW_SHARE * (age - trend->start));
    return rose && is_sure(trend, age) && age >= trend->next_snapshot;
}

/* A snapshot may have come just before the loop, and the rest after it lasted to the end. */
static bool rose_mostly_after_snapshot(const Trend *trend) {
    for (Gauge gauge = 0; gauge < GAUGES; gauge++) {
        int64_t before = trend->at_snapshot.of[gauge] - trend->first.of[gauge],
                after = trend->highest.of[gauge] - trend->at_snapshot.of[gauge];
        if (after > MOSTLY_AFTER * MAX(before, least_rise.of[gauge])) return true;
    }
    return false;
}

bool trend_may_end_unseen(const Trend *trend, double age) {
    return age > SHORTEST_LIFE &&
           (trend->next_snapshot <= 0 || rose_mostly_after_snapshot(trend)) &&
           (trend->rises >= LEAST_RISES || age < trend->new_code_age + LONGEST_BRIEF_LOOP);
}

bool trend_ended_unseen(const Trend *trend, Amounts now) {
    for (Gauge gauge = 0; gauge < GAUGES; gauge++)
        if (is_steep(trend->after_new_code, now, gauge)) return true;
    return trend->rises >= LEAST_RISES;
}

void trend_note_snapshot(Trend *trend, double age, double pause) {
    if (trend_is_starting(trend)) return;
    trend->at_snapshot = trend->highest;
    trend->start += pause, trend->window_end += pause;
    trend->next_snapshot = trend->start + SNAPSHOT_GROWTH * (age - trend->start);
}
