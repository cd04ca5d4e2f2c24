/* What the hooks of the heap domain share. */
#pragma once

#include "base/config.h"
#include "record/record.h"
#include "trace/sample.h"

void heap_scrub(char *block, size_t from, size_t to);

/* When looking for holders, clears what a new block's last owner left in it: old pointers. */
INLINE void *heap_scrubbed(void *block, size_t from, size_t to) {
    if (UNLIKELY(config.holders) && block) heap_scrub(block, from, to);
    return block;
}

INLINE void *heap_acquired(void *block, size_t size, enum trace_call call, void *frame) {
    if (!sample_skips_acquire(size))
        record_heap_acquire(heap_scrubbed(block, 0, size), size, call, frame);
    return block;
}

/* The same, for a block whose bytes must stay as they are. */
INLINE void *heap_acquired_as_is(void *block, size_t size, enum trace_call call, void *frame) {
    if (!sample_skips_acquire(size)) record_heap_acquire(block, size, call, frame);
    return block;
}

INLINE void heap_releasing(void *block) {
    if (block && !sample_skips_release(block)) record_heap_release(block);
}
