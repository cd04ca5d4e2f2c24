/* Threads run on while a process is cloned, and all of them while it is read without a clone. A
 * block that comes or goes meanwhile is *passing*. Paths lead through it, but neither it nor what
 * hangs from it is called lost. */
#pragma once

#include "heap/graph.h"
#include "replay/replay.h"

/* Reads the events from where the graph's blocks were listed up to `time`. It marks the blocks that
 * went, and adds and scans those that came. Call between roots_scan and edges_link. Returns whether
 * there were any events. */
bool passing_add(Graph *graph, Replay *replay, double time);

/* Without a trace, the first of these notes how each block begins, before any is scanned. The
 * second takes that over, walks the heap again, and adds the blocks that are new or have changed.
 * Otherwise a list that grows at its head would seem lost. */
uint32_t *passing_note_heads(Graph *graph);
void passing_walk_again(Graph *graph, uint32_t *heads);
