/* Finds the strongly connected components among some of a graph's blocks. A *component* is a
 * largest set of blocks that all lead to one another: a tangle of cycles, or else one block. */
#pragma once

#include "snapshot/graph.h"

/* For each block that `is_left_out` has 0 for, a block that stands for its component; NO_BLOCK for
 * the others. The caller frees the result. */
uint32_t *components_of(const Graph *graph, const uint32_t *is_left_out);
