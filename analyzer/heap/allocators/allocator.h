/* What seep can know of one allocator. Its file defines `const Allocator NAME_allocator`, and
 * leaves out what it has no use for. Without a walk, the bounds of blocks that the trace lacks are
 * guessed. */
#pragma once

#include "heap/allocators/walk.h"

typedef struct {
    const char *name;    /* a report shows it when a file has the allocator built in */
    const char *library; /* how its shared library's name begins; that one's data is no root */
    /* Whether a file that defines this function has the allocator built in. */
    bool (*is_its_function)(const char *name);

    /* Walks the range that `brk` gives. */
    void (*walk_break)(HeapWalk *walk, uint64_t start, uint64_t end);
    /* If memory of its own starts at this page, walks that and returns its size; else 0. */
    uint64_t (*walk_page)(HeapWalk *walk, uint64_t address);
} Allocator;
