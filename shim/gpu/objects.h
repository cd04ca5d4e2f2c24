/* What a GPU driver has handed to the program, with reference counts and owners. The trace has
 * only acquires and releases; this table decides when a driver call amounts to one.
 *
 * One call can end many objects, and the trace can take back only one release, so objects end after
 * the real call has succeeded. By then another thread may have been given the same key. Functions
 * that end objects therefore take the moment before the real call, and spare anything younger.
 *
 * Takes one lock, which is never held across a driver call. A forked child starts empty. */
#pragma once

#include "base/sys.h"
#include "domains.h"

/* In place of a domain, for a kind that is only kept in this table. */
#define NOT_RECORDED ROW_COUNT

typedef struct Kind {
    enum domain_row domain;
    const struct Kind *family; /* kinds that one call releases share their keys; NULL: its own */
    bool in_context;           /* CUDA: ends with the context that was current when it was made */
    bool per_context;          /* CUDA: other contexts use the same values */
} Kind;

typedef uint64_t Moment;

typedef struct {
    const Kind *kind;
    uintptr_t key;
    size_t size;
    int device;                /* -1: none, or not known */
    uint32_t extra_references; /* beyond the first */
    uintptr_t owner;           /* the key of what takes this object with it, or 0 */
    bool is_owner;
    bool on_cpu;           /* OpenCL: its device's memory comes from the heap */
    const Kind *yields;    /* a pool: the kind of its blocks */
    const Kind *held_kind; /* with held_key, an object on which this one has a reference */
    uintptr_t held_key;
    Moment born;
} Object;

Moment objects_now(void);

/* Adds an object, and ends any that had its key. `frame` is the hook's. */
void object_add(Object object, void *frame);
/* Adds a reference if the key is known, and otherwise the object. */
void object_share(Object object, void *frame);
/* Copies an object out. Its `kind` is NULL and its `device` -1 if there is none. */
Object object_find(const Kind *kind, uintptr_t key);

/* These ignore an unknown key. Retaining returns whether it was known. */
bool object_retain(const Kind *kind, uintptr_t key, uint32_t count);
void object_release(const Kind *kind, uintptr_t key, uint32_t count, Moment before);
void object_end(const Kind *kind, uintptr_t key, Moment before);

/* These look at every object. */
void objects_end_owned(uintptr_t owner, Moment before);
void objects_end_range(const Kind *kind, uintptr_t start, size_t length, Moment before);
