#include "record/fold.h"

#include "base/config.h"
#include "record/file.h"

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

static void raise_to(uint64_t *place, uint64_t ticks) {
    uint64_t seen;
    while ((seen = LOAD(*place)) < ticks && !SWAP_IF(*place, seen, ticks)) continue;
}

void fold_cut(void) { raise_to(&folding.cut, clock_ticks()); }

void fold_unpaired(Thread *thread, uintptr_t address, uint64_t ticks) {
    if (LOAD(folding.shared)) raise_to(fold_released(address), ticks);
    Recent *entry = fold_entry(thread, address);
    bool known = entry->tag == fold_tag(address);
    const TraceRecord *record;
    if (known && entry->size != UINT16_MAX) {
        thread->balance -= entry->size;
    } else if ((record = fold_find(thread, address))) {
        thread->balance -= (int64_t)(record->what >> 16);
    } else if (thread->high_slot) {
        /* The heap fell by an unknown amount, so a later, higher balance may be a lower heap. */
        ring_records(thread)[thread->high_slot - 1].what |= OP_CREST;
    }
    if (known) entry->tag = 0;
}
