/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "base/base.h"
#include "heap/graph.h"

/* ---- components.c ---- */

/* For each block that `is_left_out` has 0 for, a block that stands for its component, plus one;
 * 0 for the others. The caller frees the result. */
uint32_t *components_of(const Graph *graph, const uint32_t *is_left_out);

/* ---- pieces.c ---- */

/* Turns what it can of `unknown_ranges` into blocks. */
void pieces_cut(Graph *graph);

/* ---- prune.c ---- */

/* If there are too many HeldNodes, drops those of the sites that have least, unless they are lost
 * or hold a node that stays. */
void prune_nodes(GArray *nodes, const Image *image);

/* ---- sort.c ---- */

/* Host blocks first, and then by address. */
void blocks_sort(Block *blocks, size_t count);

/* ---- unrecorded.c ---- */

/* Call both once the recorded blocks are there, in any order. */
bool unrecorded_exist(const Graph *graph);
/* Adds to `blocks` and `unknown_ranges`. Returns addresses in added blocks that are free after all.
 */
GArray *unrecorded_add(Graph *graph);
void unrecorded_add_block(void *graph, uint64_t start, uint64_t size, enum trace_call call);
