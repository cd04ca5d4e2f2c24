/* A JIT compiler goes on warming up, now and then, long after the loop has begun. Where the loop
 * itself makes few calls, those of the compiler look like its work. */
#pragma once

#include "verdict/curve.h"

/* Whether what the accounts gained in an unmarked loop may be such a warm-up. `is_slight` says that
 * it is too little to matter unless it is certain. */
bool may_be_late_warm_up(const Work *work, Span loop, const GPtrArray *accounts, bool is_slight);
