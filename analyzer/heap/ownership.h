/* Gives each block one holder, and sums the result by site. It needs the memory no longer. */
#pragma once

#include "heap/graph.h"

/* Returns HeldNodes. */
GArray *ownership_tree(const Graph *graph);

/* For when some memory was not seen, which may hold any block that nothing else does. Garbage stays
 * sure, as its counts of references show that nothing else has one. */
void ownership_doubt_losses(GArray *nodes);
