/* pymalloc's pools, for the objects that a process had before `seep attach` came. */
#pragma once

#include "heap/graph.h"

/* A Runtime's `carve`. */
uint64_t python_walk_pool(Graph *graph, uint64_t address, uint64_t end);
