/* Accounts as curves over one loop, on the clock of work. */
#pragma once

#include "report/verdict/work.h"

enum { MOST_CELLS = 128 };

/* A loop, divided into cells of about equal work. Point 0 is its start, and point n ends cell n. */
typedef struct {
    int last;                       /* the last point */
    double x[MOST_CELLS + 1];       /* in marks, calls or CPU time */
    double time[MOST_CELLS + 1];    /* seconds in the trace */
    double seconds[MOST_CELLS + 1]; /* from point 0, less any one-off pauses */
    double marks[MOST_CELLS + 1];
    double passes[MOST_CELLS + 1]; /* inferred; all 0 unless axis_add_passes was called */
    bool by_marks, too_short;
    bool has_own_marks; /* and not those of another process */

    const Phase *phase;
    Span span;
    uint8_t *cell_of; /* for each bucket up to the span's end; 0 before the span */
    Span all_loops;   /* from the start of the image's first judged loop to the end of its last */

    /* Of the domain that is being judged. */
    bool handles;
    double level; /* at the last point */
} Axis;

Axis axis_of(const Work *work, const Phase *loop, Span all_loops);
/* `by_bucket` counts from the image's start. */
void axis_add_passes(Axis *axis, const double *by_bucket);
void axis_clear(Axis *axis);

/* Levels are in bytes, or in handles. */
typedef struct {
    int last; /* the last point; later ones are too young to tell, or part of a teardown */
    int age;  /* in cells: point n counts the blocks born by then that were live at point n + age */
    double level[MOST_CELLS + 1], blocks[MOST_CELLS + 1];
} Line;

typedef struct {
    Line all; /* every live block */
    Line old; /* those that outlived the usual life of their kind; `all`, if none ever dies */
    double earlier_fall; /* what it gave back since an earlier loop */
    double final_level;  /* when the image's last loop ended */
    double
        quantum; /* when sampling, an estimate of n bytes has a variance of n times this; else 0 */
    double estimated; /* the sum of its accounts' most_estimated */
} Curve;

void curve_of(Curve *curve, const Axis *axis, const GPtrArray *accounts);

/* For what has no blocks: `levels` has one for each point. The curve starts from their least. */
void curve_of_levels(Curve *curve, const Axis *axis, const double *levels);

/* One account's part of a line that sums several. */
Line line_part(const Axis *axis, const Line *whole, const Account *account);

/* The most that the levels fall below an earlier one, between two points. */
double largest_fall(const double *levels, int first, int last);
