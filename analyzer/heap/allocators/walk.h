/* A *walk* finds an allocator's live blocks from its own records, where no trace has them. It goes
 * through one range of memory, in rising order. */
#pragma once

#include "process/memory.h"

typedef struct {
    Window *window;
    uint64_t end;
    uint64_t unknown;       /* where the memory that no allocator has taken yet begins */
    GArray *unknown_ranges; /* TraceRange: all such memory before that */
    /* `context` is for these two. A full walk wants no more blocks. */
    void (*add_block)(void *context, uint64_t start, uint64_t size);
    bool (*is_full)(const void *context);
    void *context;
} HeapWalk;

/* 0 if it is past the end, or cannot be read. */
uint64_t walk_word(const HeapWalk *walk, uint64_t address);
/* Says that this memory is the allocator's, whether in use or free. */
void walk_take(HeapWalk *walk, uint64_t start, uint64_t end);

static inline void walk_add_block(const HeapWalk *walk, uint64_t start, uint64_t size) {
    walk->add_block(walk->context, start, size);
}

static inline bool walk_is_full(const HeapWalk *walk) { return walk->is_full(walk->context); }
