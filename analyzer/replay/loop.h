/* Finds the stretch of a process's life in which its loop ran, and where to look within it. */
#pragma once

#include "replay/history.h"
#include "trace/trace.h"

/* Fills in an empty loop. Looks only between `from` and `to`, in seconds of the trace. */
void loop_find(Loop *loop, const Image *image, const Marks *marks, double from, double to);

/* For a process that is being watched: a loop that is its whole life so far, by the clock. */
void loop_extend(Loop *loop, const Marks *marks, double from, double to);
