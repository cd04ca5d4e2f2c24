/* One steady leak can pass from stack to stack, as when a JIT recompiles its caller, or when one
 * test after another calls the same function. Each stack alone then looks like a warm-up. */
#pragma once

#include "verdict/rollup.h"

/* Returns an array of Members for each such leak, the one that grows last first. */
GPtrArray *find_relays(const Axis *axis, const GPtrArray *members);
