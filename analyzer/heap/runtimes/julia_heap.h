/* Reads the objects of a stopped Julia process. Every address is checked, so that a stale one gives
 * nothing. The layouts are those of julia.h. */
#pragma once

#include "process/memory.h"

/* What differs between the releases that seep knows. */
typedef struct {
    const char *version;
    bool has_memory; /* an array's elements are in a separate object */
    /* In words, within a binding. Constants are in its partitions, where it has any. */
    int binding_value, binding_name, binding_partitions;
} JuliaRelease;

/* By the name of its libjulia. NULL if that release is unknown. */
const JuliaRelease *julia_release(const char *version);

typedef enum {
    JULIA_PLAIN,
    JULIA_ARRAY,  /* with its elements, before there was JULIA_MEMORY */
    JULIA_MEMORY, /* the elements of an array or a dictionary */
    JULIA_MODULE,
    JULIA_CODE /* types and methods, which keep no data of the program's */
} JuliaKind;

typedef struct JuliaType {
    const char *name;
    JuliaKind kind;
    uint32_t size;    /* in bytes; for JULIA_MEMORY, of one element */
    GArray *pointers; /* uint32_t: which of those words are objects */
    uint64_t element; /* the address of an array's type of element */
} JuliaType;

typedef struct JuliaHeap JuliaHeap;

/* `small_types` is the address of jl_small_typeof. */
/* Takes over `pages`. */
JuliaHeap *julia_heap_new(Pages *pages, const JuliaRelease *release, uint64_t small_types);
void julia_heap_free(JuliaHeap *heap);

/* The word `index` of what is at `address`, or 0 if it cannot be read. */
uint64_t julia_word(JuliaHeap *heap, uint64_t address, int64_t index);

/* NULL if `object` is none. */
const JuliaType *julia_type_of(JuliaHeap *heap, uint64_t object);

/* Where the elements of a JULIA_ARRAY or a JULIA_MEMORY are. */
typedef struct {
    uint64_t start, count, size;
    const GArray *pointers; /* as in JuliaType; NULL if they hold no objects */
} JuliaElements;

JuliaElements julia_elements(JuliaHeap *heap, uint64_t object, const JuliaType *type);

typedef struct {
    const char *name; /* with its module's, as in "Main.cache" */
    uint64_t value;
} JuliaGlobal;

/* A module's variables and constants, as JuliaGlobals. */
GArray *julia_globals(JuliaHeap *heap, uint64_t module);
