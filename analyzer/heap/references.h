/* Tells stale pointers from references. If the slots that point to an object are as many as its own
 * count says, then no other pointer to it keeps it alive. */
#pragma once

#include "heap/graph.h"

/* Removes those other edges, and those from roots. Call after edges_link. */
void references_drop_stale(Graph *graph);
