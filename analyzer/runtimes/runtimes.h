/* What is particular to each language's runtime.
 *
 * In:  the blocks of a stopped process (snapshot/graph.h).
 * Out: which of them are objects and of what type, and the program's variables as roots.
 *
 * A runtime fills in a Runtime (snapshot/runtime.h), and has a line in runtimes.c. */
#pragma once

#include "snapshot/runtime.h"
#include "trace/image.h"

typedef enum { RUNTIME_PYTHON, RUNTIME_JULIA, RUNTIME_COUNT } RuntimeNumber;

/* By number, and ended by NULL. */
extern const Runtime *const runtimes[RUNTIME_COUNT + 1];

/* The runtime whose allocator of objects `call` is, or NULL. */
const Runtime *runtime_allocating_by(enum trace_call call);

/* A sentence on what cannot be read of the runtime that the process used, or NULL. */
const char *runtime_limit(const Image *image);
