/* Records the small objects of an interpreter that has a GIL. They are heap blocks, but the GIL
 * makes them cheaper: its holder's frames stay put, and it orders all calls to pymalloc. */
#pragma once

#include "record/heap.h"
#include "record/thin.h"

/* The caller holds the GIL for all of these. */

/* The recorder, busy; or NULL if this call must take the way of any heap block. */
INLINE Thread *objects_enter(void) { return UNLIKELY(sampling) ? NULL : thread_try_enter(); }

/* 0 unless objects are being thinned. */
INLINE uint64_t objects_key(const Thinning *table, enum trace_call call, void *const *frame) {
    return table ? thin_key(python_place_with_gil() + call, frame[1]) : 0;
}

/* `key` is from objects_key. */
void objects_acquire(Thread *thread, void *block, size_t size, enum trace_call call, void *frame,
                     uint64_t key);

/* Call first for a block that is freed or resized. If it returns true, the trace lacks the block.
 */
INLINE bool objects_forget(const void *block) {
    Thinning *table = LOAD(thinning);
    return table && thin_forget(table, block);
}

void objects_release(Thread *thread, void *block);
