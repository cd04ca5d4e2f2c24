/* Finds what points to what among a graph's blocks. */
#pragma once

#include "heap/graph.h"

/* Reads every block in host memory. */
void edges_scan(Graph *graph);
/* The same for those that came late, which roots may then point to as well. */
void edges_scan_passing(Graph *graph);
/* Turns what was read into edges. This needs the memory no longer. */
void edges_link(Graph *graph);

typedef struct {
    const uint64_t *values;
    size_t count;
} Words;

/* Adds an edge from a root for each block that the word `at` points into. */
void edges_add_root(Graph *graph, RootEdge root, Words words, size_t at);
