/* A long snapshot outlasts its pause. A pointer may then move into a newcomer, which is a block
 * that was made meanwhile, such as a table's new storage or a list's new head. The graph lacks that
 * block, so all that hangs from it would look lost. */
#pragma once

#include "heap/graph.h"

/* Sets `newcomer_points_here` in the graph's blocks. `ledger` is as of a second, later pause. */
void newcomers_scan(Graph *graph, const Ledger *ledger);
/* If they could not be read, any block may hang from one. */
void newcomers_assume_any(Graph *graph);
