#include "snapshot/trend.h"

/* Start-up lasts while the count of functions grows by this factor within so many of the shim's
 * samples. A program that makes new code for ever is watched from this age on. */
#define NEW_CODE 1.005
enum { QUIET_SAMPLES = 4 };
#define LONGEST_START_UP 5.0

/* A window lasts this share of the time since start-up, and at least so many seconds. */
#define WINDOW_SHARE 0.15
#define SHORTEST_WINDOW 0.03
/* After a snapshot, that time must grow by this factor before the next. */
#define SNAPSHOT_GROWTH 1.6

/* A floor rises if it is higher by one of these. */
enum { LEAST_BYTES = 256 << 10, LEAST_OBJECTS = 100 };
/* The first rises may be caches that fill, so they must go on for this share of the start-up's
 * time. Fewer are needed once they add up to a share of all. */
#define LEAST_TIME_SHARE 0.3
enum { LEAST_RISES = 4, LEAST_STEEP_RISES = 2 };
#define STEEP_SHARE 0.05

static bool is_steep(int64_t first, int64_t now) {
    return (double)(now - first) >= STEEP_SHARE * (double)first;
}

static bool is_sure(const Trend *trend, double age) {
    bool steep = is_steep(trend->first.bytes, trend->highest.bytes) ||
                 is_steep(trend->first.objects, trend->highest.objects);
    return steep ? trend->rises >= LEAST_STEEP_RISES
                 : trend->rises >= LEAST_RISES &&
                       age - trend->start >= LEAST_TIME_SHARE * trend->start;
}

bool trend_rises(Trend *trend, double age, TraceActivity activity, int64_t bytes) {
    Amounts now = {bytes, activity.objects};
    if (age < LONGEST_START_UP && !is_sure(trend, age)) {
        if (activity.functions > NEW_CODE * trend->at_new_code.functions)
            *trend = (Trend){activity};
        if (activity.samples < trend->at_new_code.samples + QUIET_SAMPLES) return false;
    }
    if (trend_is_starting(trend))
        trend->start = age, trend->window_end = age + SHORTEST_WINDOW, trend->floor = now;
    Amounts floor = {MIN(trend->floor.bytes, now.bytes), MIN(trend->floor.objects, now.objects)};
    trend->floor = floor;
    if (age < trend->window_end) return false;

    if (!trend->windows++) trend->first = trend->highest = floor;
    bool bytes_rose = floor.bytes >= trend->highest.bytes + LEAST_BYTES,
         objects_rose = floor.objects >= trend->highest.objects + LEAST_OBJECTS;
    if (bytes_rose) trend->highest.bytes = floor.bytes;
    if (objects_rose) trend->highest.objects = floor.objects;
    trend->floor = now;
    trend->window_end = age + MAX(SHORTEST_WINDOW, WINDOW_SHARE * (age - trend->start));
    trend->rises += bytes_rose || objects_rose;
    return (bytes_rose || objects_rose) && is_sure(trend, age) && age >= trend->next_snapshot;
}

void trend_note_snapshot(Trend *trend, double age, double pause) {
    if (trend_is_starting(trend)) return;
    trend->start += pause, trend->window_end += pause;
    trend->next_snapshot = trend->start + SNAPSHOT_GROWTH * (age - trend->start);
}
