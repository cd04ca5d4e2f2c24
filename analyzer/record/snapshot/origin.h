/* A forked process has no record of what it inherited, but its parent's trace has. */
#pragma once

#include "symbols/frame.h"
#include "trace/image.h"

/* The line that made most of the parent's blocks in `copied`, which has TraceRanges in order; or
 * NULL. */
const Frame *origin_of_copies(const Image *image, const GArray *copied);
