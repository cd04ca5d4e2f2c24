/* Stage: makes sites. A site is an origin with a native and a Python stack.
 *
 * In:  the frame of the hook that the program called, and an origin.
 * Out: the site's ID. A new site is described in the thread's notes, with its frames, modules and
 *      Python functions, before any record can name it.
 *
 * Most calls end at recall.h, and an interpreter's at guess.h. The rest are unwound (unwind.h),
 * then looked up (intern.h). */
#pragma once

#include "site/guess.h"
#include "site/stacks.h"
#include "site/waiting.h"

/* `recalled` is the stack's shape_hash, or 0 if no shape fits. */
uint32_t site_find_slow(Thread *thread, uint32_t origin, void *frame, uint32_t key, uint64_t python,
                        uint64_t recalled);
/* `guess` is what guess_for gave. */
uint32_t site_guess_slow(Thread *thread, uint32_t origin, void *frame, uint64_t python,
                         uint32_t guess);

/* Importing PyTorch would make over a million sites. So where `python` has IN_IMPORT, a site is
 * only the import statement's Python stack, and the hook's caller. */
uint32_t site_in_import(Thread *thread, uint32_t origin, void *frame, uint64_t python);

/* In a process that has a runtime of foreign.h, and no Python. */
uint32_t site_foreign(Thread *thread, uint32_t origin, void *frame);

/* The ID of the thread's Python frames with FRAME_WAITING inside them, or 0. */
uint32_t site_waiting_frames(Thread *thread, uint64_t python);

INLINE uint64_t site_rest(uint32_t origin, uint64_t python) {
    return python + ((uint64_t)origin << 32 | 2);
}

INLINE uint32_t site_recalled(Thread *thread, uint32_t origin, void *frame, uint64_t python) {
    Stacks *stacks = stacks_of(thread);
    uint64_t hash = 0;
    uint32_t key = recall_key(&stacks->recall, &stacks->unwinder, frame);
    const Shape *shape = recall_shape(&stacks->recall, key);
    if (LIKELY(shape_fits(&stacks->unwinder, shape, key, frame))) {
        hash = shape_hash(shape, frame, site_rest(origin, python));
        uint64_t entry = *recall_entry(&stacks->recall, hash);
        if (LIKELY((entry ^ hash) < TRACE_MAX_IDS)) return entry % TRACE_MAX_IDS;
    }
    return site_find_slow(thread, origin, frame, key, python, hash);
}

/* For a call of an interpreter's. `python` is the thread's python_key. */
INLINE uint32_t site_guessed(Thread *thread, uint32_t origin, void *frame, uint64_t python) {
    Stacks *stacks = stacks_of(thread);
    unwind_check_fiber(&stacks->unwinder);
    uint32_t guess = guess_for(&stacks->unwinder, guess_place(python, origin, frame), frame);
    if (LIKELY((guess & GUESS_KIND) == GUESS_SITE && stacks->guesses_left--))
        return guess % TRACE_MAX_IDS;
    return site_guess_slow(thread, origin, frame, python, guess);
}

INLINE uint32_t site_by_key(Thread *thread, uint32_t origin, void *frame, uint64_t python) {
    if (python) {
        if (python_holds_code(((void **)frame)[1]))
            return site_guessed(thread, origin, frame, python);
        if (UNLIKELY(LOAD(offer.is_wanted)) && python != LOAD(offer.key))
            waiting_offer(thread, python);
    } else if (UNLIKELY(LOAD(foreign_found)) && !LOAD(python_found)) {
        return site_foreign(thread, origin, frame);
    } else if (UNLIKELY(LOAD(python_found)) && !libc_has_one_thread()) {
        python = waiting_take(thread);
    }
    unwind_check_fiber(&stacks_of(thread)->unwinder);
    return site_recalled(thread, origin, frame, python);
}

INLINE uint32_t site_here(Thread *thread, uint32_t origin, void *frame) {
    return site_by_key(thread, origin, frame, LOAD(python_found) ? python_key(thread) : 0);
}

/* A block this large gets its whole stack even in an import. */
enum { LARGE_IN_IMPORT = 64 << 10 };

INLINE uint32_t site_of_heap_block(Thread *thread, uint32_t origin, void *frame, size_t size) {
    uint64_t python = !LOAD(python_found)      ? 0
                      : size < LARGE_IN_IMPORT ? python_short_key(thread)
                                               : python_key(thread);
    return UNLIKELY(python & IN_IMPORT) ? site_in_import(thread, origin, frame, python)
                                        : site_by_key(thread, origin, frame, python);
}
