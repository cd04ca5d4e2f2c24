/* Finds the blocks that a process had before `seep attach` came, so that paths can lead through
 * them.
 *
 * Its anonymous memory is walked for each allocator (allocators/) and each runtime.
 * What has none is cut into pieces (old_pieces.c), or kept as ranges, any word of which may hold a
 * block. */
#pragma once

#include "heap/graph.h"

/* Adds to `blocks` and `old_ranges`. Call once the recorded blocks are there, in any order. */
void old_heap_add(Graph *graph);

/* For a runtime's `walk_page`. `call` is how the trace would show its allocator. */
void old_heap_add_block(Graph *graph, uint64_t start, uint64_t size, enum trace_call call);
