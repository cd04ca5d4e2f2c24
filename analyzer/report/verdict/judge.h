/* Deciding: from a curve's measures to its verdict. docs/method.md gives the rules in words. */
#pragma once

#include "report/verdict/finding.h"
#include "report/verdict/measure.h"

/* Growth has stopped once this share of the work has gone by without a step. For half as much it
 * has paused. Both need a wait of twice the longest between its steps. */
#define STOPPED_SHARE (1.0 / 8)

typedef struct {
    Verdict verdict;
    const char *doubt; /* for an inconclusive verdict: why */
    bool is_steady;    /* it rose too often for chance, so it matters whatever its size */
    bool by_all;       /* it rests on the curve's `all` line, and not on `old` */
    double gain;       /* of what it keeps, over half of the loop */
    double fall;       /* the largest */
    int steps;         /* in the second half */
    int first, last;   /* the points to take the rate between */
    double filling;    /* for a buffer that is still being resized: its pace per x; else 0 */
    double whole_fall; /* the largest of all its blocks, young ones too */
} Judgement;

Judgement judge(const Axis *axis, const Curve *curve);
/* On the curve of their sum. */
Judgement judge_accounts(const Axis *axis, const GPtrArray *accounts);

static inline const Line *judged_line(const Curve *curve, const Judgement *judgement) {
    return judgement->by_all ? &curve->all : &curve->old;
}

Slope rate_of(const Axis *axis, const Curve *curve, const Judgement *judgement);
