/* Whether a Python program's memory keeps rising. A snapshot of its objects costs about as much as
 * its imports did, so none is taken for those, or for a rise that soon ends.
 *
 * The time after start-up is cut into ever longer *windows*. A window's *floor* is the least that
 * the program had in it, which leaves out what comes and goes. */
#pragma once

#include "base/base.h"
#include "trace_format.h"

typedef struct {
    int64_t bytes, objects;
} Amounts;

typedef struct {
    TraceActivity at_new_code;     /* when much of it last ran */
    double start, window_end;      /* ages; 0 during start-up */
    double next_snapshot;          /* the earliest age */
    Amounts floor, first, highest; /* of this window, the first, and all so far */
    int windows, rises;            /* the second counts the floors that were the highest so far */
} Trend;

/* Takes one reading. Returns true at the end of a window that shows the rise going on. */
bool trend_rises(Trend *trend, double age, TraceActivity activity, int64_t bytes);

static inline bool trend_is_starting(const Trend *trend) { return trend->start <= 0; }

/* The program ran on at `age`, after `pause` seconds. */
void trend_note_snapshot(Trend *trend, double age, double pause);
