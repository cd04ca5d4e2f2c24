/* Recognises a stack that the thread has had before, without unwinding it.
 *
 * Unwinding is a chain of loads, each waiting for the last. But its result depends only on the
 * stack slots that it reads. A shape remembers where those were, so they can all be read at once
 * and hashed; a known hash is the same stack. A wrong shape costs time and nothing else. */
#pragma once

#include "site/intern.h"
#include "site/modules.h"
#include "site/rules.h"
#include "site/unwind.h"

enum { SHAPE_BITS = 11, SHAPE_SLOTS = 116, RECALLED_BITS = 14, LANES = 4, MOST_STEPS = 2 };

typedef struct {
    uint64_t seed;               /* a hash of `slots` */
    uint32_t key, asked;         /* `asked`: the last other key that wanted this place */
    uint16_t count;              /* a multiple of LANES */
    uint16_t reach;              /* the largest of `slots` */
    uint16_t slots[SHAPE_SLOTS]; /* in words from the hook's frame */
} Shape;

typedef struct {
    _Alignas(64) Shape shapes[1 << SHAPE_BITS];
    uint64_t sites[1 << RECALLED_BITS]; /* in the form of intern.h */
    uint8_t steps[1 << SHAPE_BITS];     /* how many callers a key needs, by its first part */
} Recall;

INLINE uint64_t key_start(void *const *frame) {
    return (uintptr_t)frame ^ (uintptr_t)frame[1] << 20;
}

INLINE uint8_t *key_steps(Recall *recall, void *const *frame) {
    return &recall->steps[(key_start(frame) * TRACE_MIXER) >> (64 - SHAPE_BITS)];
}

/* The stack's depth and its innermost return address mostly tell its shape. Where they have not,
 * the key takes in a caller or two. */
INLINE uint32_t recall_key(Recall *recall, const Unwinder *unwinder, void *const *frame) {
    uintptr_t sp = (uintptr_t)(frame + 2), pc = (uintptr_t)frame[1], key = key_start(frame);
    for (int steps = *key_steps(recall, frame); steps; steps--) {
        Rule rule;
        if (!rule_cached(rule_slot(pc), pc, &rule)) break;
        sp += rule.offset;
        if (!on_known_stack(unwinder, sp - 8)) break;
        pc = *(uintptr_t *)(sp - 8);
        key = key * 33 + pc;
    }
    return (key * TRACE_MIXER) >> 32;
}

INLINE Shape *recall_shape(Recall *recall, uint32_t key) {
    return &recall->shapes[key >> (32 - SHAPE_BITS)];
}

INLINE bool shape_fits(const Unwinder *unwinder, const Shape *shape, uint32_t key,
                       void *const *frame) {
    return shape->key == key && on_known_stack(unwinder, (uintptr_t)frame) &&
           on_known_stack(unwinder, (uintptr_t)(frame + shape->reach));
}

/* `rest` is all else that makes the site. */
INLINE uint64_t shape_hash(const Shape *shape, void *const *frame, uint64_t rest) {
    const uintptr_t *words = (const uintptr_t *)frame;
    /* Mixed first, or a small step in one of these could cancel one in a return address. */
    uint64_t a = shape->seed, b = rest * TRACE_MIXER, c = (uintptr_t)frame * TRACE_MIXER,
             d = LOAD(modules_epoch) * TRACE_MIXER;
    for (const uint16_t *slot = shape->slots; slot < shape->slots + shape->count; slot += LANES) {
        a = (a + words[slot[0]]) * TRACE_MIXER;
        b = (b + words[slot[1]]) * TRACE_MIXER;
        c = (c + words[slot[2]]) * TRACE_MIXER;
        d = (d + words[slot[3]]) * TRACE_MIXER;
    }
    return stack_hash(a + rotated(b, 16), rotated(c, 32) + rotated(d, 48));
}

INLINE uint64_t *recall_entry(Recall *recall, uint64_t hash) {
    return &recall->sites[hash % COUNT(recall->sites)];
}

/* The entry that was there moves next door, where the slow path looks first. */
INLINE void recall_add(Recall *recall, uint64_t hash, uint32_t site) {
    *recall_entry(recall, hash ^ 1) = *recall_entry(recall, hash);
    *recall_entry(recall, hash) = intern_entry(hash, site);
}

/* Gives `key` the shape of the stack that was just unwound from `frame`, or returns false. */
bool recall_learn(Recall *recall, uint32_t key, const Unwinder *unwinder, void *const *frame);
