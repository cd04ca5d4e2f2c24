/* Whether a Python program's memory keeps rising. A snapshot of its objects costs about as much as
 * its imports did, so none is taken for those, or for a rise that soon ends.
 *
 * The time after start-up is cut into ever longer *windows*. A window's *floor* is the least that
 * the program had in it, which leaves out what comes and goes. */
#pragma once

#include "base/base.h"
#include "trace_format.h"

/* The size rises with untouched blocks too, but is too large for a rise in it to be steep. */
typedef enum { GAUGE_SIZE, GAUGE_RESIDENT, GAUGE_OBJECTS, GAUGE_GPU_BLOCKS, GAUGES } Gauge;

typedef struct {
    int64_t of[GAUGES];
} Amounts;

typedef struct {
    TraceActivity at_new_code;        /* when much of it last ran */
    Amounts after_new_code;           /* at the same time */
    double new_code_age, last_import; /* ages */
    double start, window_end;         /* ages; 0 during start-up */
    double next_snapshot;             /* the earliest age; 0 until one is taken after start-up */
    Amounts floor, first, highest;    /* of this window, the first, and all so far */
    int windows, rises;  /* the second counts the floors that were the highest so far */
    Amounts at_snapshot; /* the highest floors, when the last was taken */
} Trend;

/* Takes one reading. Returns true at the end of a window that shows the rise going on. */
bool trend_rises(Trend *trend, double age, TraceActivity activity, Amounts now);

static inline bool trend_is_starting(const Trend *trend) { return trend->start <= 0; }

/* A loop can be over before its windows are. The first says whether that may be so of a program
 * that ended at `age`, and the second whether it is, once the program has ended with `now`. */
bool trend_may_end_unseen(const Trend *trend, double age);
bool trend_ended_unseen(const Trend *trend, Amounts now);

/* The program ran on at `age`, after `pause` seconds. */
void trend_note_snapshot(Trend *trend, double age, double pause);

/* Whether one rise earns a snapshot. A check needs one to tell a slight leak from garbage, which is
 * worth a pause more. Set it before the watcher starts. */
extern bool trend_takes_any_rise;
