#include "site/guess.h"

PER_IMAGE static Guess guesses[1 << GUESS_BITS]; /* a place has two entries to choose from */
PER_IMAGE Guess recent_guesses[1 << RECENT_GUESS_BITS];

uint32_t guess_at_slow(uint64_t place) {
    Guess guess = LOAD(guesses[place % COUNT(guesses)]);
    if ((guess ^ place) >> 32) guess = LOAD(guesses[(place ^ 1) % COUNT(guesses)]);
    if ((guess ^ place) >> 32) return 0;
    STORE(recent_guesses[place % COUNT(recent_guesses)], guess);
    return (uint32_t)guess;
}

static void remember(uint64_t place, uint32_t guess) {
    Guess *first = &guesses[place % COUNT(guesses)],
          *second = &guesses[(place ^ 1) % COUNT(guesses)];
    Guess old = LOAD(*first);
    if (old && (old ^ place) >> 32) STORE(*second, old);
    STORE(*first, place >> 32 << 32 | guess);
    STORE(recent_guesses[place % COUNT(recent_guesses)], place >> 32 << 32 | guess);
}

/* Remembers `guess`, unless the place has had another. */
static bool agrees(uint64_t place, uint32_t guess) {
    uint32_t known = guess_at(place);
    if (known != guess) remember(place, known ? GUESS_NEVER : guess);
    return !known || known == guess;
}

/* Where the stack has the first frames that a report would show above the hook's caller, if those
 * are not Python's. Returns 0 for none, or GUESS_NEVER if they are out of reach. */
static uint32_t peeks_in(const Unwinder *unwinder, void *const *frame) {
    uintptr_t inner = 0, outer = 0;
    for (int i = unwinder->depth - 1, found = 0; i >= 0 && found < GUESS_PEEKS; i--) {
        const Frame *at = &unwinder->frames[i];
        if (at->word == FRAME_CUT || (at->word & FRAME_ADDRESS_MASK) == unwind_eval_frame) break;
        if (at->word == FRAME_LEFT_OUT || i == unwinder->depth - 1) continue;
        outer = (at->sp - (uintptr_t)frame) / 8 - 1;
        if (!found++) inner = outer;
    }
    if (outer >> PEEK_BITS || inner > outer) return GUESS_NEVER;
    return outer ? GUESS_PEEK | outer << PEEK_BITS | inner : 0;
}

void guess_learn(const Unwinder *unwinder, uint64_t place, void *const *frame, uint32_t site) {
    uint32_t peeks = peeks_in(unwinder, frame);
    if (!agrees(place, peeks ? peeks : GUESS_SITE | site) || (peeks & GUESS_KIND) != GUESS_PEEK)
        return;
    place = guess_peek(unwinder, place, peeks, frame);
    if (place) agrees(place, GUESS_SITE | site);
}
