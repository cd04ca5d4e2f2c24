/* What is particular to each language's runtime.
 *
 * In:  the blocks of a stopped process (heap/graph.h).
 * Out: which of them are objects and of what type, and the program's variables as roots.
 *
 * A runtime fills in a Runtime (heap/runtime.h), and has a row in runtimes.c. */
#pragma once

#include "heap/runtime.h"
#include "trace/image.h"

/* Ended by NULL. */
extern const Runtime *const runtimes[];

/* The runtime whose allocator of objects `call` is, or NULL. */
const Runtime *runtime_allocating_by(enum trace_call call);

/* A sentence on what cannot be read of the runtime that the process used, or NULL. */
const char *runtime_limit(const Image *image);
