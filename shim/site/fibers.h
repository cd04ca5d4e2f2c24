/* Remembers the program's recent mappings that could be the stacks of coroutines, such as Julia's
 * tasks. The unwinder may read those freely; on any other strange stack it asks the kernel about
 * each page, at every call. */
#pragma once

#include "base/sys.h"

/* A readable range: its first page, then its length in pages. 0 for none. */
typedef uint64_t Fiber;

enum { FIBER_PAGE = 4096, FIBER_LENGTH_BITS = 16 };

INLINE uintptr_t fiber_start(Fiber fiber) { return (fiber >> FIBER_LENGTH_BITS) * FIBER_PAGE; }
INLINE size_t fiber_size(Fiber fiber) { return fiber % (1 << FIBER_LENGTH_BITS) * FIBER_PAGE; }

/* Call after a readable, anonymous mapping is made. */
void fibers_add(const void *start, size_t length);
/* Call before any part of a range may stop being readable. */
void fibers_remove(const void *start, size_t length);

/* The place in the table of the range that holds `address`, or NULL. `fiber` is good for as long as
 * that place holds it. */
const Fiber *fibers_find(uintptr_t address, Fiber *fiber);
