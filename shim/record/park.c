#include "record/park.h"

#include "base/clock.h"
#include "base/config.h"
#include "record/resident.h"

/* The longest that a thread waits. An old process can have a huge heap, and its users did not plan
 * for seep. So there the rest of a long snapshot is taken while it runs. */
#define PATIENCE_NS (20 * SECOND_NS)
#define ATTACHED_PATIENCE_NS (400 * MILLISECOND_NS)
/* The watcher wakes the threads, unless it has died. The first to wait looks for that this often,
 * and the nth n times less often, so that a crowd costs little more than one. */
#define LOOK_EVERY_NS (20 * MILLISECOND_NS)

SLOW_PATH void park(void) {
    __builtin_unwind_init(); /* a pointer that is only in a register must be on the stack too */
    uint64_t nap = (FETCH_ADD(file_header->parked, 1) + 1) * LOOK_EVERY_NS,
             deadline = clock_monotonic_ns() + (config.waits ? ATTACHED_PATIENCE_NS : PATIENCE_NS);
    while (park_is_wanted()) {
        uint64_t now = clock_monotonic_ns();
        if (now < deadline && file_is_watched()) {
            sys_sleep(nap < deadline - now ? nap : deadline - now, &file_header->wants_pause, 1);
        } else {
            STORE(file_header->wants_pause, 0);
            sys_wake(&file_header->wants_pause);
        }
    }
    FETCH_ADD(file_header->parked, -1);
}

void park_at_end(void) {
    static bool has_begun; /* later, its variables are half cleared */
    if (!SWAP_IF(has_begun, false, true) || !LOAD(file_header->wants_last_pause)) return;
    resident_tell_watcher();
    STORE(file_header->wants_pause, 1);
    park();
}
