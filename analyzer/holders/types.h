/* Counts a finding's objects by type. The trace gives the rate, and a snapshot each type's share.
 */
#pragma once

#include "holders/blocks.h"
#include "verdict/finding.h"

/* Fills in `type` and `types`. `now` and `earlier` are among `all`; `earlier` may be NULL. */
void types_count(Finding *finding, const GArray *all, const Blocks *now, const Blocks *earlier);
