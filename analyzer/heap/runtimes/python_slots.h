/* Recognises Python's objects among the blocks, and names the slots of each and of its storage. */
#pragma once

#include "heap/runtimes/python_heap.h"

/* Fills in the graph's Contents. */
void python_slots_read(const PythonHeap *heap);
