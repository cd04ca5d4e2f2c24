/* Knows the site of most of an interpreter's calls without reading the native stack.
 *
 * An interpreter's own stacks are deep and vary without end, but reports hide those frames. What is
 * left follows nearly always from a *place*: the Python stack, the depth of the native stack, and
 * the hook's caller. Where an extension has called the interpreter, the return addresses of its
 * innermost two frames are read as well.
 *
 * A call is checked now and then by finding its site the long way. A place that has led to two
 * sites is never guessed again. Until then, a call can get the native frames of another from the
 * same Python instruction. Its Python frames are always its own. */
#pragma once

#include "site/modules.h"
#include "site/unwind.h"

enum { GUESS_BITS = 17, RECENT_GUESS_BITS = 12, GUESS_PEEKS = 2, PEEK_BITS = 12 };

/* The high half of the place's hash, a kind, and 24 bits whose meaning the kind gives. */
typedef uint64_t Guess;

enum {
    GUESS_SITE = 1 << 24, /* the site */
    GUESS_PEEK = 2 << 24, /* where the return addresses are, in words from the hook's frame */
    GUESS_NEVER = 3 << 24,
    GUESS_KIND = 3 << 24,
};

/* Those of a loop lie all over the large table, so copies of the last ones are kept close together.
 */
extern Guess recent_guesses[1 << RECENT_GUESS_BITS];

uint32_t guess_at_slow(uint64_t place);

INLINE uint64_t guess_place(uint64_t python, uint32_t origin, void *const *frame) {
    uint64_t native = ((uintptr_t)frame << 20 ^ (uintptr_t)frame[1]) * TRACE_MIXER;
    return stack_hash(python + LOAD(modules_epoch), native + ((uint64_t)origin << 32));
}

/* The kind and its bits; 0 for a place that is not known. */
INLINE uint32_t guess_at(uint64_t place) {
    Guess guess = LOAD(recent_guesses[place % COUNT(recent_guesses)]);
    return UNLIKELY((guess ^ place) >> 32) ? guess_at_slow(place) : (uint32_t)guess;
}

/* `place`, with the return addresses at `peeks` added. 0 if they cannot be read. */
INLINE uint64_t guess_peek(const Unwinder *unwinder, uint64_t place, uint32_t peeks,
                           void *const *frame) {
    void *const *inner = frame + peeks % (1 << PEEK_BITS), *const *outer =
                                                               frame + (peeks >> PEEK_BITS) %
                                                                           (1 << PEEK_BITS);
    if (!on_known_stack(unwinder, (uintptr_t)frame) || !on_known_stack(unwinder, (uintptr_t)outer))
        return 0;
    return stack_hash(place + (uintptr_t)*inner * TRACE_MIXER, (uintptr_t)*outer);
}

/* As guess_at, but never GUESS_PEEK. */
INLINE uint32_t guess_for(const Unwinder *unwinder, uint64_t place, void *const *frame) {
    uint32_t guess = guess_at(place);
    if ((guess & GUESS_KIND) != GUESS_PEEK) return guess;
    place = guess_peek(unwinder, place, guess, frame);
    return place ? guess_at(place) : GUESS_NEVER;
}

/* `site` is that of the stack that was just unwound from `frame`. */
void guess_learn(const Unwinder *unwinder, uint64_t place, void *const *frame, uint32_t site);
