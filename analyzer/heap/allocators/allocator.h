/* What seep can know of one allocator. Its file defines `const Allocator NAME_allocator`, and
 * leaves out what it has no use for. Without a walk, the bounds of blocks that the trace lacks are
 * guessed. */
#pragma once

#include "heap/allocators/walk.h"

typedef struct {
    const char *name;    /* a report shows it when a file has the allocator built in */
    const char *library; /* how its shared library's name begins; that one's data is no root */
    const char *message; /* a file that has it built in has these words, even when stripped */

    /* Adds its live blocks, and takes its memory. It runs for every process that is walked. */
    void (*walk)(HeapWalk *walk);
} Allocator;
