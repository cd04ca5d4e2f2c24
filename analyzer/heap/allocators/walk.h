/* A *walk* finds an allocator's live blocks from its own records, where no trace has them all. The
 * memory may be corrupt, or may change meanwhile, so every step is checked and bounded. */
#pragma once

#include "process/memory.h"
#include "trace_format.h"

typedef struct HeapWalk {
    Memory *memory;
    Window window;
    Pages *pages;
    GArray *ranges; /* TraceRange, in order: the anonymous memory that no allocator has taken */
    GArray *taken;  /* TraceRange: what the current allocator has, until walk_settle */
    GArray *
        cached; /* uint64_t: addresses in blocks that were added, but lie in a cache of free ones */
    uint64_t unread; /* bytes that an allocator counts as its own, and that were not understood */
    /* `call` is how the trace would show the allocator. */
    void (*add_block)(void *context, uint64_t start, uint64_t size, enum trace_call call);
    void *context;
} HeapWalk;

/* The walk takes a reference on `ranges`, and leaves in it what no allocator has. */
void walk_open(HeapWalk *walk, Memory *memory, GArray *ranges);
void walk_close(HeapWalk *walk);
/* Removes what has been taken from `ranges`. Returns whether there was any. */
bool walk_settle(HeapWalk *walk);

/* Both give 0 for what cannot be read. The first is for rising addresses before `end`, and the
 * second for any. */
uint64_t walk_next_word(HeapWalk *walk, uint64_t address, uint64_t end);
static inline uint64_t walk_word(const HeapWalk *walk, uint64_t address) {
    return pages_word(walk->pages, address);
}

/* Calls `visit` for each page of `ranges` that has been touched. That returns how many bytes it has
 * dealt with from there on, or 0. `end` is the range's. */
typedef uint64_t VisitPage(HeapWalk *walk, uint64_t address, uint64_t end, void *context);
void walk_pages(HeapWalk *walk, VisitPage *visit, void *context);

/* Says that this memory is the allocator's, whether in use or free. */
void walk_take(HeapWalk *walk, uint64_t start, uint64_t end);

static inline void walk_add_block(const HeapWalk *walk, uint64_t start, uint64_t size) {
    walk->add_block(walk->context, start, size, CALL_MALLOC);
}
