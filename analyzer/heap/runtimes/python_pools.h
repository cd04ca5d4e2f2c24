/* Walks the pools of CPython's allocator for small objects. */
#pragma once

#include "heap/allocators/walk.h"

void python_walk_pools(HeapWalk *walk, const TraceHeader *header);
