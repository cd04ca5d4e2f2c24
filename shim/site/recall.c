#include "site/recall.h"

static bool shape_learn(Shape *shape, uint32_t key, const Unwinder *unwinder, void *const *frame) {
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

bool recall_learn(Recall *recall, uint32_t key, const Unwinder *unwinder, void *const *frame) {
    Shape *shape = recall_shape(recall, key);
    bool had_key = shape->key == key;
    uint64_t old_seed = shape->seed;
    /* Many stacks come only once, and must not push out one that recurs. */
    if (!had_key && shape->asked != key) {
        shape->asked = key;
        return false;
    }
    if (!shape_learn(shape, key, unwinder, frame)) return false;
    /* Two shapes with one key need a longer key. The interpreter's differ too far out for that. */
    uint8_t *steps = key_steps(recall, frame);
    if (had_key && old_seed != shape->seed && *steps < MOST_STEPS &&
        unwinder->frames[unwinder->depth - 1].word != FRAME_LEFT_OUT)
        ++*steps;
    return true;
}
