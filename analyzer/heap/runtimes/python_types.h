/* Reads Python's types: which blocks are their objects, and what the slots of those are called. */
#pragma once

#include "heap/runtimes/python_heap.h"

/* The interpreter's own type that a type is, or derives from. */
typedef enum {
    PYTHON_OTHER,
    PYTHON_STR,
    PYTHON_TUPLE,
    PYTHON_LIST,
    PYTHON_DICT,
    PYTHON_SET,
    PYTHON_DEQUE,
    PYTHON_TYPE,
    PYTHON_MODULE,
    PYTHON_CODE,
    PYTHON_FUNCTION,
    PYTHON_CELL,
    PYTHON_FRAME,
    PYTHON_GENERATOR,
    PYTHON_EXCEPTION,
    PYTHON_TRACEBACK,
    PYTHON_WEAK_REFERENCE,
    PYTHON_CACHE,      /* a function under functools.lru_cache */
    PYTHON_CACHE_LINK, /* one of its entries */
} PythonKind;

typedef struct {
    uint64_t address;
    const char *name; /* NULL if the address holds no type */
    GQuark quark;     /* of that name */
    PythonKind kind;
    bool is_standard; /* the interpreter's own */
    bool is_derived;  /* from the type that `kind` stands for */
    uint64_t basic_size;
    int object_offset; /* the bytes that come before an object in its block */
    int dict_offset;   /* from the object; 0 if it has no dict, or none in a fixed place */
    bool has_managed_dict, has_inline_values;
    bool has_items; /* its objects are longer than `basic_size` */
    ExtensionSlots extension;

    /* python_slots.c keeps these. */
    const Slots *slots;
    GHashTable *variants;
} PythonType;

/* Call first. python_heap_free frees what it makes. */
void python_types_begin(PythonHeap *heap);

/* NULL if there is no object at that address. */
PythonType *python_type_of(const PythonHeap *heap, uint64_t object);

static inline bool python_is(const PythonHeap *heap, uint64_t object, PythonKind kind) {
    const PythonType *type = python_type_of(heap, object);
    return type && type->kind == kind;
}

/* If a block starts with an object, fills in what the Block and its count of references say of
 * that, and returns its type. */
PythonType *python_identify(const PythonHeap *heap, uint32_t index);

/* A type's slots, from the start of the block to its basic size, as far as it declares them. */
GPtrArray *python_declared_slots(const PythonHeap *heap, const PythonType *type);

/* The dict of an object's attributes, or 0. */
uint64_t python_dict_of(const PythonHeap *heap, uint64_t object);
