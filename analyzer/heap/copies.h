/* Charges the pages that a forked process has copied to the inherited blocks on them. */
#pragma once

#include "heap/graph.h"

/* How many of the `size` bytes at `start` are in `copied`, which has TraceRanges in order. */
uint64_t copies_within(const GArray *copied, uint64_t start, uint64_t size);

/* Whether a collector has passed over the inherited objects, and so has written to all of them. */
bool copies_are_collectors(const Graph *graph);
