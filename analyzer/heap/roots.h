/* Finds what a stopped process can reach without going through a block. Freed memory is no root. */
#pragma once

#include "heap/graph.h"

/* `threads` holds FrozenThreads. Call after graph_scan_blocks. */
void roots_scan(Graph *graph, const GArray *threads);

/* "event_log", "static data", "a thread's stack". May read the module's file, so call it after the
 * thaw. */
const char *root_name(const Graph *graph, const RootEdge *root);
