#include "site/waiting.h"

#include "base/clock.h"
#include "site/site.h"
#include "trace/file.h"

#include <linux/futex.h>

/* An offer is checked again after so many nanoseconds. */
#define TRUSTED_NS 20000.0

PER_IMAGE Offer offer;

SLOW_PATH void waiting_offer(Thread *thread, uint64_t python) {
    uint32_t value;
    const uint32_t *instruction = python_instruction_field(thread, &value);
    uint32_t frames = instruction ? site_waiting_frames(thread, python) : 0;
    STORE(offer.frames, frames), STORE(offer.instruction, instruction), STORE(offer.value, value);
    STORE(offer.key, python);
}

/* The frame may have been unmapped, so the kernel compares. This wakes and moves no waiter. */
static bool is_still_there(void) {
    const uint32_t *instruction = LOAD(offer.instruction);
    return sys(futex, instruction, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &offer.value,
               LOAD(offer.value)) == 0;
}

SLOW_PATH uint64_t waiting_take(Thread *thread) {
    Stacks *stacks = stacks_of(thread);
    if (!LOAD(offer.is_wanted)) STORE(offer.is_wanted, true);
    uint32_t frames = LOAD(offer.key) && !python_is_shutting_down() ? LOAD(offer.frames) : 0;
    uint64_t now = frames ? clock_ticks() : 0;
    if (frames && (frames != stacks->waiting_frames || now > stacks->waiting_until)) {
        stacks->waiting_until = now + file_ticks(TRUSTED_NS);
        if (!is_still_there()) frames = 0, STORE(offer.key, 0);
    }
    stacks->waiting_frames = frames;
    return frames * TRACE_MIXER & ~(uint64_t)IN_IMPORT;
}
