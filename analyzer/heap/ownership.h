/* Gives each block one holder, and sums the result by site. It needs the memory no longer. */
#pragma once

#include "heap/graph.h"

/* Returns HeldNodes. */
GArray *ownership_tree(const Graph *graph);
