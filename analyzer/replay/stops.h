/* Chooses where buckets end. Which stretches of a run will be judged is not known until it has been
 * replayed, so buckets are short by every clock: marks, time and calls. */
#pragma once

#include "replay/history.h"
#include "trace/image.h"

/* Adds stops for the image's life between `from` and `to`. Called again with a later `to`, it goes
 * on where it left off, with buckets that widen as the run gets longer. */
void stops_plan(History *history, const Image *image, const Marks *marks, double from, double to);

/* After replay: gives each bucket its marks, sites and busy time. */
void stops_describe(History *history, const Image *image, const Marks *marks);
