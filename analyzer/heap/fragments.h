/* Finds the memory that is free but resident, and the blocks that keep it so. */
#pragma once

#include "heap/graph.h"

/* Call while the graph's memory can be read. Leaves `fragments` empty if there is little. */
void fragments_measure(Graph *graph, Fragments *fragments);
