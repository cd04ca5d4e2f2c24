#include "record/park.h"

#include "base/config.h"
#include "record/resident.h"

#include <time.h>

/* An old process can have a huge heap, and its users did not plan for seep. So the rest of a long
 * snapshot is taken while it runs. */
enum { POLL_NS = 200000, PATIENCE_POLLS = 100000, ATTACHED_PATIENCE_POLLS = 2000 };

void park_allow(void) {
    if (!config.watcher) return;
    STORE(file_header->sample_due_at, (uintptr_t)&resident_due);
}

SLOW_PATH void park(void) {
    __builtin_unwind_init(); /* a pointer that is only in a register must be on the stack too */
    FETCH_ADD(file_header->parked, 1);
    int patience = config.waits ? ATTACHED_PATIENCE_POLLS : PATIENCE_POLLS;
    for (int polls = 0; park_is_wanted(); polls++) {
        if (polls == patience || !file_is_watched()) STORE(file_header->wants_pause, 0);
        sys(nanosleep, &(struct timespec){.tv_nsec = POLL_NS});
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
