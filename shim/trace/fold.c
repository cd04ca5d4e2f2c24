#include "trace/fold.h"

#include "base/config.h"
#include "trace/file.h"

/* One thread's crests give its peak exactly. Several threads' may not coincide with the peak of
 * their sum, so there the limit is shorter than a thread's wait for another. */
enum { ALONE_LIMIT_NS = 1000000, SHARED_LIMIT_NS = 100000, MAX_LIMIT_TICKS = 1 << 24 };

PER_IMAGE Folding folding;

static void set_limit(double nanoseconds) {
    uint64_t ticks = config.fold && !config.sample_interval ? file_ticks(nanoseconds) : 0;
    STORE(folding.limit, ticks < MAX_LIMIT_TICKS ? ticks : MAX_LIMIT_TICKS);
}

void fold_start(void) { set_limit(ALONE_LIMIT_NS); }

void fold_share(void) {
    set_limit(SHARED_LIMIT_NS);
    STORE(folding.shared, true);
}

void fold_raise(uint64_t *place, uint64_t ticks) {
    uint64_t seen;
    while ((seen = LOAD(*place)) < ticks && !SWAP_IF(*place, seen, ticks)) continue;
}

uint64_t fold_cut(void) {
    uint64_t now = clock_ticks();
    fold_raise(&folding.cut, now);
    if (local.thread) local.thread->burst.granted = local.thread->burst.left = 0;
    return now;
}
