/* Recognises the Python objects among the blocks of Python's allocator, by their type pointers. */
#pragma once

#include "snapshot/graph.h"

enum { PYTHON_HEAD_SIZE = 64 };

typedef struct PythonTypes PythonTypes;

PythonTypes *python_types_new(const Graph *graph);
void python_types_free(PythonTypes *types);

/* Sets the block's `type` and `object_offset` if its first words are an object's. */
void python_types_identify(PythonTypes *types, Block *block, const uint64_t *words, size_t count);
