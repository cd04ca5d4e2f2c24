/* From a judged curve in one loop to a finding's figures. */
#pragma once

#include "report/verdict/judge.h"

/* Sets all but what says where it is: its domain, stack and sites. NULL if it has no rate. */
Finding *finding_on_axis(const Axis *axis, const Curve *curve, const Judgement *judgement,
                         ProcessName process);

/* Of two findings of the same memory in different phases, the stronger stands. */
static inline int finding_strength(const Finding *finding) {
    const Evidence *evidence = &finding->evidence;
    if (evidence->trend != VERDICT_GROWING) return 0;
    return evidence->lost == LOST_IN_WORK ? 2 : evidence->phase.kind == PHASE_MAIN ? 3 : 1;
}
