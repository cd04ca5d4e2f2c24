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
