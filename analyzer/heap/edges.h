/* Finds what points to what among a graph's blocks. */
#pragma once

#include "heap/graph.h"

/* Reads every block in host memory. */
void edges_scan(Graph *graph);
/* Turns what was read into edges. The process need not be stopped for this. */
void edges_link(Graph *graph);

typedef struct {
    const uint64_t *values;
    size_t count;
} Words;

/* Adds an edge from a root for each block that the word `at` points into. */
void edges_add_root(Graph *graph, RootEdge root, Words words, size_t at);
/* The same for a word of a block that the graph lacks; see newcomers.h. */
void edges_add_from_newcomer(Graph *graph, Words words, size_t at);
