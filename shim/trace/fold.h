/* Pairs a heap block's release with its acquire while that is still in the ring. A paired block
 * takes no second record, and the flush folds it into a counter.
 *
 * A block pairs only if it is small, its own thread freed it within the limit, and no mark or fork
 * fell in its life. The thread also tracks its high points ("crests"), which the flush keeps. */
#pragma once

#include "trace/ring.h"

enum { FOLD_MAX_SIZE = UINT16_MAX - 1, FOREIGN_SLOTS = 1 << 14, NO_SLOT = UINT16_MAX };

typedef struct {
    uint64_t limit;            /* in ticks; 0 turns folding off */
    bool shared;               /* more than one thread has recorded */
    _Alignas(64) uint64_t cut; /* the last mark or fork */
    /* When an address last had an unpaired release. Another thread may have freed a block, got its
     * address again and handed that back, which from here would look like one block. */
    _Alignas(64) uint64_t released[FOREIGN_SLOTS];
} Folding;

extern Folding folding;

void fold_start(void);
void fold_share(void);
/* Keeps every block that is live now from being folded. Returns the ticks now. */
uint64_t fold_cut(void);
/* Sets `place` to `ticks`, unless it is later already. */
void fold_raise(uint64_t *place, uint64_t ticks);

INLINE Recent *fold_entry(Thread *thread, uintptr_t address) {
    return &thread->recent[(address >> 4 ^ address >> (4 + RECENT_BITS)) % COUNT(thread->recent)];
}

/* With the index, all of an address that is a multiple of eight. Never 0. */
INLINE uint32_t fold_tag(uintptr_t address) {
    return (uint32_t)(address >> (4 + RECENT_BITS)) << 2 | (address >> 2 & 2) | 1;
}

/* Neighbouring addresses share cache lines here, so threads with their own arenas share none. */
INLINE uint64_t *fold_released(uintptr_t address) {
    size_t region = ((address >> 21) * TRACE_MIXER) >> 50;
    return &folding.released[(region + (address >> 4) % 256) % FOREIGN_SLOTS];
}

/* Call just after the block's record is put. */
INLINE void fold_acquired(Thread *thread, uintptr_t address, size_t size) {
    uint32_t count = ring_count(thread);
    *fold_entry(thread, address) =
        (Recent){fold_tag(address), size > FOLD_MAX_SIZE ? UINT16_MAX : size, count - 1};
    thread->balance += (int64_t)size;
    bool higher = thread->balance > thread->high;
    thread->high = higher ? thread->balance : thread->high;
    thread->high_slot = higher ? count : thread->high_slot;
}

/* Call before a record of another domain is put: a pool's first block has its heap block's address,
 * and an entry from before the last flush may point at this very slot. */
INLINE void fold_disown(Thread *thread, uintptr_t address) {
    Recent *entry = fold_entry(thread, address);
    if (entry->slot == ring_count(thread)) entry->slot = NO_SLOT;
}

/* The record of the live block at `address`, if the ring still has it. */
INLINE TraceRecord *fold_find(const Thread *thread, const Recent *entry, uintptr_t address) {
    if (entry->slot >= ring_count(thread)) return NULL;
    TraceRecord *record = &ring_records(thread)[entry->slot];
    return record->address == address && (record->what & OP_MASK) == OP_ACQUIRE ? record : NULL;
}

/* Returns true if the release of `record`'s block is now recorded. */
INLINE bool fold_pair(Thread *thread, Recent *entry, TraceRecord *record, uint64_t ticks) {
    uint64_t born = record->ticks, age = ticks - born, size = entry->size;
    if (UNLIKELY(age >= LOAD(folding.limit) || size > FOLD_MAX_SIZE || born <= LOAD(folding.cut) ||
                 (LOAD(folding.shared) && born <= LOAD(*fold_released(record->address)))))
        return false;
    STORE(record->lifetime, trace_lifetime(age));
    *entry = (Recent){.slot = NO_SLOT};
    thread->balance -= (int64_t)size;
    return true;
}

/* Call before the release's record is put. */
INLINE void fold_unpaired(Thread *thread, uintptr_t address, uint64_t ticks) {
    if (LOAD(folding.shared)) fold_raise(fold_released(address), ticks);
    Recent *entry = fold_entry(thread, address);
    bool known = entry->tag == fold_tag(address);
    const TraceRecord *record;
    if (known && entry->size != UINT16_MAX) {
        thread->balance -= entry->size;
    } else if (known && (record = fold_find(thread, entry, address))) {
        thread->balance -= (int64_t)(record->what >> 16);
    } else if (thread->high_slot) {
        /* The heap fell by an unknown amount, so a later, higher balance may be a lower heap. */
        ring_records(thread)[thread->high_slot - 1].what |= OP_CREST;
    }
    if (known) *entry = (Recent){.slot = NO_SLOT};
}
