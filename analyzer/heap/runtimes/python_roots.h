/* Makes roots of a Python program's variables: those of its modules, such as "train.history", and
 * those of its running functions. */
#pragma once

#include "heap/runtimes/python_heap.h"

/* Call after python_slots_read. */
void python_roots_add(const PythonHeap *heap);
