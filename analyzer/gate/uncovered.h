/* A check judges only what its budgets cover. This names the rest, so that a pass cannot be read as
 * "nothing grows". */
#pragma once

#include "gate/gate.h"

/* After budgets_judge: adds a RESULT_UNCOVERED for each domain that grows, or may, and whose growth
 * has no outcome yet. */
void uncovered_add(const Report *report, GArray *outcomes);
