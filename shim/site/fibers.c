#include "site/fibers.h"

enum { SLOTS = 512, SMALLEST = 32 << 10, LARGEST = 64 << 20 };

static Fiber fibers[SLOTS];
static uint64_t added; /* the oldest is replaced */

static Fiber *table_end(void) {
    uint64_t count = LOAD(added);
    return fibers + (count < SLOTS ? count : SLOTS);
}

static Fiber fiber_between(uintptr_t start, uintptr_t end) {
    uintptr_t first = (start + FIBER_PAGE - 1) / FIBER_PAGE, last = end / FIBER_PAGE;
    return first < last ? first << FIBER_LENGTH_BITS | (last - first) : 0;
}

void fibers_add(const void *start, size_t length) {
    if (length < SMALLEST || length > LARGEST) return;
    STORE(fibers[FETCH_ADD(added, 1) % SLOTS],
          fiber_between((uintptr_t)start, (uintptr_t)start + length));
}

void fibers_remove(const void *start, size_t length) {
    uintptr_t from = (uintptr_t)start, to = from + length;
    for (Fiber *place = fibers, *past = table_end(); place < past; place++) {
        Fiber fiber;
        uintptr_t end;
        /* What lies above stays, because a stack's guard page is its lowest. */
        do {
            fiber = LOAD(*place);
            end = fiber_start(fiber) + fiber_size(fiber);
        } while (fiber_start(fiber) < to && from < end &&
                 !SWAP_IF(*place, fiber, fiber_between(to, end)));
    }
}

const Fiber *fibers_find(uintptr_t address, Fiber *fiber) {
    for (const Fiber *place = fibers, *past = table_end(); place < past; place++) {
        *fiber = LOAD(*place);
        if (address - fiber_start(*fiber) < fiber_size(*fiber)) return place;
    }
    return NULL;
}
