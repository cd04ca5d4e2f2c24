/* Finds the path along which most of a finding's blocks were gained. */
#pragma once

#include "holders/blocks.h"
#include "symbols/symbols.h"
#include "verdict/finding.h"

/* Fills in `held_by`, `held_share` and `path`. What `earlier`, which may be NULL, held counts
 * against a path, so that a full cache loses to a smaller leak. */
void paths_trace(Finding *finding, const Blocks *now, const Blocks *earlier, const Image *image,
                 Namer *namer);
