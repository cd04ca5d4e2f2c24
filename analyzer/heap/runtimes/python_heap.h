/* Reads the objects of a CPython process. What cannot be read is 0 or NULL. */
#pragma once

#include "heap/graph.h"
#include "python_frames.h"

/* The byte offsets that differ between versions. Those within objects are for a build with a GIL,
 * as are the constants below; python_field adds the rest. */
typedef struct {
    int minor;
    int shared_keys; /* in a class: the names of its instances' attributes */
    int tuple_items, exception_traceback;
    int function_code, function_globals, function_defaults, function_closure;
    int locals;                           /* in a frame */
    int generator_frame, generator_state; /* from 3.11, like the next three */
    int executing; /* a value of that state; a generator with a greater one has ended */
    int frame_data, free_count;           /* in a frame object, and in a code object */
    int interpreters, threads, collector; /* from 3.13: where _PyRuntime has these three offsets */
    int enabled, threshold;               /* in the collector's state */
} ObjectLayout;

enum { OBJECT_TYPE = 8, OBJECT_HEAD = 16, OBJECT_SIZE = 16, DICT_KEYS = 32, DICT_VALUES = 40 };

#define PYTHON_LOCAL_VARIABLE "a local variable of running Python code"

typedef struct {
    Graph *graph;
    Pages *pages;
    const PythonLayout *frames;
    const ObjectLayout *objects;
    int header;             /* the extra bytes at the start of every object */
    GHashTable *attributes; /* the results of python_attribute, by address */
    GHashTable *locals;     /* those of python_locals */
    GHashTable *types;      /* python_types.h fills this in */
} PythonHeap;

/* NULL if the process has no interpreter that seep knows. */
PythonHeap *python_heap_new(Graph *graph);
void python_heap_free(PythonHeap *heap);

static inline uint64_t python_word(const PythonHeap *heap, uint64_t address) {
    return pages_word(heap->pages, address);
}

static inline uint64_t python_field(const PythonHeap *heap, uint64_t object, int offset) {
    return object ? python_word(heap, object + heap->header + offset) : 0;
}

/* The block of the live object at `address`, or NO_BLOCK. Call once the blocks are identified. */
uint32_t python_object_block(const PythonHeap *heap, uint64_t address);

uint64_t python_frame_code(const PythonHeap *heap, uint64_t frame);

/* The table of a dict's keys. An entry ends with a key and a value, and may begin with a hash. */
typedef struct {
    uint64_t entries, count;
    int words_each;
} PythonKeys;

PythonKeys python_keys(const PythonHeap *heap, uint64_t table);

static inline uint64_t python_key(const PythonHeap *heap, PythonKeys keys, uint64_t index) {
    return python_word(heap, keys.entries + 8 * ((index + 1) * keys.words_each - 2));
}

static inline uint64_t python_value(const PythonHeap *heap, PythonKeys keys, uint64_t index) {
    return python_word(heap, keys.entries + 8 * ((index + 1) * keys.words_each - 1));
}

/* The address of its state; 0 once it has ended. */
uint64_t python_interpreter(const PythonHeap *heap);
/* The innermost running frame of each thread, as addresses. */
GArray *python_top_frames(const PythonHeap *heap);
bool python_collector_is_on(const PythonHeap *heap);
