/* Finds the stretch of a process's life in which its loop ran, and where to look within it. */
#pragma once

#include "trace/trace.h"

enum { LOOP_CELLS = 128, LOOP_MIN_MARKS = 8 };
#define LOOP_MIN_SECONDS 0.1

typedef struct {
    double time;
    bool ends_bucket;
} Probe;

typedef struct {
    double x;          /* where its first probe is: in iterations, or else in active seconds */
    double active;     /* the same place, in active seconds */
    double start, end; /* seconds in the trace */
} Bucket;

typedef struct {
    bool by_marks;
    bool too_short;
    bool ends_at_own_mark; /* so teardown comes after it */
    GArray *probes;        /* Probe */
    GArray *buckets;       /* Bucket */
} Loop;

/* Looks only between `from` and `to`, in seconds of the trace. */
Loop loop_find(const Image *image, const Marks *marks, double from, double to);

/* For a process that is being watched: a loop that is its whole life so far, by the clock. */
Loop loop_new(void);
void loop_extend(Loop *loop, double from, double to);

void loop_clear(Loop *loop);
