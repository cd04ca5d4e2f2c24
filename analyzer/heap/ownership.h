/* Gives each block one holder, and sums the result by site. Runs after the process has resumed. */
#pragma once

#include "heap/graph.h"

/* Returns HeldNodes. */
GArray *ownership_tree(const Graph *graph);
