/* The live blocks of one domain, by address: open addressing, 18 bytes a block. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t address;
    uint32_t account; /* plus one; 0 for no block */
    uint64_t size;    /* larger blocks are clamped to LIVE_MAX_SIZE */
    uint16_t born;    /* the bucket */
} LiveBlock;

/* A LiveBlock as it is stored. Passing this form around would stall on every field. */
typedef struct __attribute__((packed)) {
    uint64_t address;
    uint64_t size_and_account; /* 0 marks a free slot */
    uint16_t born;
} LiveSlot;

enum { LIVE_ACCOUNT_BITS = 24, LIVE_MAX_ACCOUNTS = (1 << LIVE_ACCOUNT_BITS) - 1 };
#define LIVE_MAX_SIZE (UINT64_MAX >> LIVE_ACCOUNT_BITS)

typedef struct {
    LiveSlot *slots;
    size_t capacity, count, most; /* it grows when `count` reaches `most` */
} LiveBlocks;

void live_grow(LiveBlocks *live);
void live_remove(LiveBlocks *live, LiveSlot *slot);
void live_clear(LiveBlocks *live);
/* Empties the table, whose memory goes back as the blocks come out. */
void live_drain(LiveBlocks *live, void (*take)(LiveBlock block, void *context), void *context);

static inline LiveBlock live_block(const LiveSlot *slot) {
    return (LiveBlock){slot->address, slot->size_and_account & LIVE_MAX_ACCOUNTS,
                       slot->size_and_account >> LIVE_ACCOUNT_BITS, slot->born};
}

static inline size_t live_home(const LiveBlocks *live, uint64_t address) {
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (size_t)(((unsigned __int128)hash * live->capacity) >> 64);
}

static inline size_t live_after(const LiveBlocks *live, size_t index) {
    return index + 1 == live->capacity ? 0 : index + 1;
}

/* The slot that has `address`, or else the free one where it would go. */
static inline LiveSlot *live_slot(const LiveBlocks *live, uint64_t address) {
    size_t index = live_home(live, address);
    while (live->slots[index].size_and_account && live->slots[index].address != address)
        index = live_after(live, index);
    return &live->slots[index];
}

/* Returns the block that it replaced, if any. */
static inline LiveBlock live_put(LiveBlocks *live, LiveBlock block) {
    if (G_UNLIKELY(live->count == live->most)) live_grow(live);
    LiveSlot *slot = live_slot(live, block.address);
    LiveBlock replaced = live_block(slot);
    live->count += !replaced.account;
    *slot = (LiveSlot){block.address, block.size << LIVE_ACCOUNT_BITS | block.account, block.born};
    return replaced;
}

/* Removes and returns the block at `address`, if any. */
static inline LiveBlock live_take(LiveBlocks *live, uint64_t address) {
    if (!live->count) return (LiveBlock){0};
    LiveSlot *slot = live_slot(live, address);
    LiveBlock taken = live_block(slot);
    if (taken.account) live_remove(live, slot);
    return taken;
}

static inline LiveBlock live_find(const LiveBlocks *live, uint64_t address) {
    return live->count ? live_block(live_slot(live, address)) : (LiveBlock){0};
}

/* A search usually runs on into the next cache line. Unless this is inlined at once, GCC sees a
 * function without effects, and drops the call. */
__attribute__((always_inline)) static inline void live_prefetch(const LiveBlocks *live,
                                                                uint64_t address) {
    if (!live->slots) return;
    uintptr_t home = (uintptr_t)&live->slots[live_home(live, address)];
    __builtin_prefetch((void *)home);
    __builtin_prefetch((void *)(home + 64));
}
