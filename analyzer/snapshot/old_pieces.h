/* Guesses the old blocks of an allocator whose blocks have no headers, such as jemalloc: one begins
 * wherever something points, and runs on to the next. */
#pragma once

#include "snapshot/graph.h"

/* Turns what it can of `old_ranges` into blocks, up to `most` in the graph. */
void old_pieces_cut(Graph *graph, guint most);
