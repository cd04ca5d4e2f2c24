/* A first look at a trace, which asks what a snapshot would be needed for. */
#pragma once

#include "base/marks.h"

/* Gives the Periods in which something grew, or may have been lost, in the image at `path`. Their
 * times are the image's own. NULL if it cannot be read. It opens no program or library. */
GArray *questions_of(const char *path);
