/* How the free memory of a pool on a device is cut up. */
#pragma once

#include "heap/graph.h"

/* A Pin for each site of `cuda.device`: the longest stretch of one of its blocks that no block of a
 * pool covers. */
GArray *gaps_measure(const Graph *graph);
