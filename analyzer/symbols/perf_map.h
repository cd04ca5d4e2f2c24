/* Names generated code from the map that a JIT writes for perf. */
#pragma once

#include "symbols/generated.h"

/* The map kept beside the trace, or else the one in /tmp; an empty array if there is none. */
GArray *perf_map_read(const Image *image);

/* Keeps the map in /tmp beside the trace, for a process that died before it could. */
void perf_map_keep(const Image *image);
