/* Accounts as curves over the judged stretch: the loop, less its teardown. */
#pragma once

#include "replay/history.h"

typedef struct {
    int count; /* of cells; each is one bucket, or several on a long watch */
    double x[LOOP_CELLS], active[LOOP_CELLS];
    guint ends[LOOP_CELLS]; /* one past each cell's last bucket */
    double start, end;      /* seconds in the trace */
    double marks;           /* the iterations that ended between those */
    double level;           /* of the whole domain at the end */
    bool by_marks, too_short, may_hold_teardown, handles;
} Axis;

typedef struct {
    double floor[LOOP_CELLS]; /* the least that was held in each cell: bytes, or handles */
    double blocks[LOOP_CELLS];
    double live;                    /* at the end */
    double spread, allocated_bytes; /* when sampling; see curve_quantum */
} Curve;

Axis axis_for(const History *history, int domain);
void curve_add(Curve *curve, const Axis *axis, const Account *account);
void curve_add_all(Curve *curve, const Axis *axis, const GPtrArray *accounts);
/* The cells before the curve's own teardown, which may be too small to show in its domain. */
int curve_cells(const Axis *axis, const Curve *curve);

/* When sampling, an estimate of n bytes has a variance of n times this. Otherwise 0. */
static inline double curve_quantum(const Curve *curve) {
    return curve->spread > 0 ? curve->spread / curve->allocated_bytes : 0;
}

/* How many of `count` levels come before a final fall of at least `share` of the level. Looks
 * only at the last `reach` of them. */
int before_teardown(const double *levels, int count, int reach, double share);
