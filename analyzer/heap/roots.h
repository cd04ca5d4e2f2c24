/* Finds what a process can reach without going through a block. Freed memory is no root. */
#pragma once

#include "heap/graph.h"

/* Call after edges_scan. */
void roots_scan(Graph *graph);

/* "event_log", "static data", "a thread's stack". It may read the module's file, which is slow. */
const char *root_name(const Graph *graph, const RootEdge *root);
