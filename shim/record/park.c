#include "record/park.h"

#include "base/config.h"
#include "record/resident.h"

#include <sys/prctl.h>
#include <time.h>

enum { POLL_NS = 200000, PATIENCE_POLLS = 100000 };

void park_allow(void) {
    if (!config.watcher) return;
    /* Under Yama, only an ancestor may read a process that has not named its reader. */
    sys(prctl, PR_SET_PTRACER, config.watcher);
    STORE(file_header->sample_due_at, (uintptr_t)&resident_due);
}

SLOW_PATH void park(void) {
    __builtin_unwind_init(); /* a pointer that is only in a register must be on the stack too */
    FETCH_ADD(file_header->parked, 1);
    for (int polls = 0; park_is_wanted(); polls++) {
        if (polls == PATIENCE_POLLS || !file_is_watched()) STORE(file_header->wants_pause, 0);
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
