/* Finds the interpreter in a process that has no shim to say where it is. */
#pragma once

#include "heap/graph.h"

/* As a Runtime's `find`. */
const char *python_find(Graph *graph, TraceHeader *header);
