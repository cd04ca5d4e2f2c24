#include "stack/recall.h"

bool shape_learn(Shape *shape, uint32_t key, const Unwinder *unwinder, void *const *frame) {
    const Frame *frames = unwinder->frames, *end = frames + unwinder->reusable;
    uintptr_t base = (uintptr_t)frame, reach = (frames->sp - base) / 8;
    if (!unwinder->reusable || unwinder->reusable > SHAPE_SLOTS || reach > UINT16_MAX ||
        !on_known_stack(unwinder, base) || !on_known_stack(unwinder, frames->sp))
        return false;
    uint32_t count = 0;
    uint64_t seed = 0;
    shape->key = ~key;
    for (const Frame *at = frames; at < end; at++) {
        /* The hook's frame starts with the caller's bp, which is slot 0. */
        bool has_bp = at->bp_source > BP_LIVE || (at->bp_source && at + 1 == end);
        uintptr_t bp_slot = at->bp_source > BP_LIVE ? (at->bp_source - base) / 8 : 0;
        if (count + has_bp >= SHAPE_SLOTS || bp_slot > reach) return false;
        seed = seed * TRACE_MIXER + (shape->slots[count++] = (at->sp - base) / 8 - 1);
        if (has_bp) seed = seed * TRACE_MIXER + (shape->slots[count++] = bp_slot);
    }
    shape->seed = stack_hash(seed, count);
    while (count % LANES) shape->slots[count++] = 1;
    shape->count = count;
    shape->reach = reach;
    shape->key = key;
    return true;
}
