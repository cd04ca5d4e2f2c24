/* From a judged curve in one loop to a finding's figures. */
#pragma once

#include "report/verdict/judge.h"

/* Sets all but what says where it is: its domain, stack and sites. NULL if it has no rate. */
Finding *finding_in_loop(const Loop *loop, const Axis *axis, const Curve *curve,
                         const Judgement *judgement, ProcessName process);
