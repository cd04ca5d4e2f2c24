/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "base/base.h"
#include "heap/graph.h"

/* ---- components.c ---- */

/* For each block that `is_left_out` has 0 for, a block that stands for its component; NO_BLOCK for
 * the others. The caller frees the result. */
uint32_t *components_of(const Graph *graph, const uint32_t *is_left_out);

/* ---- old_pieces.c ---- */

/* Turns what it can of `old_ranges` into blocks, up to `most` in the graph. */
void old_pieces_cut(Graph *graph, guint most);

/* ---- prune.c ---- */

/* If there are too many HeldNodes, drops those of the sites that have least, unless they are lost
 * or hold a node that stays. */
void prune_nodes(GArray *nodes);
