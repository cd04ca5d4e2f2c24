/* The allocators that seep knows. Each fills in an Allocator (allocator.h), and has a row in
 * allocators.c.
 *
 * In:  the name of a file; or the memory of a process.
 * Out: whose it is; the blocks in it. */
#pragma once

#include "heap/allocators/allocator.h"

/* Ended by NULL. */
extern const Allocator *const allocators[];

/* NULL for none. glibc's has no library of its own. */
const Allocator *allocator_of_library(const char *path);
