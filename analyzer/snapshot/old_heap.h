/* Finds the blocks that a process had before `seep attach` came, so that paths can lead through
 * them.
 *
 * Its anonymous memory is read for the headers of glibc's malloc and of each runtime's allocator.
 * What has none is cut into pieces (old_pieces.h), or kept as ranges, any word of which may hold a
 * block. */
#pragma once

#include "snapshot/graph.h"

/* Adds to `blocks` and `old_ranges`. Call once the recorded blocks are there, in any order. */
void old_heap_add(Graph *graph);

/* For a runtime's `carve`. `call` is how the trace would show its allocator. */
void old_heap_add_block(Graph *graph, uint64_t start, uint64_t size, enum trace_call call);
