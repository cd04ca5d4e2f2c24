/* The verdict on one curve, and its rate. docs/report.md gives the rules in words. */
#pragma once

#include "verdict/curve.h"
#include "verdict/finding.h"

typedef struct {
    Verdict verdict;
    const char *doubt; /* for an inconclusive verdict: why */
    double gain;       /* of what it keeps, over the second half */
    double drop;       /* the largest fall */
    int steps;         /* rises in the second half */
    int first, last;   /* the cells to take the rate from */
    double doubling;   /* for a buffer that still doubles: its filling rate per x; else 0 */
} Judgement;

typedef struct {
    double per_x, blocks_per_x;
    double error; /* of per_x, at 95%; 0 unless sampled */
    double x_per_second;
} Slope;

Judgement judge(const Axis *axis, const Curve *curve);
Slope slope_of(const Axis *axis, const Curve *curve, const Judgement *judgement);
