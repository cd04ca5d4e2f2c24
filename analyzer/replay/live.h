/* The live blocks of one domain, by address: open addressing, 18 bytes a block. */
#pragma once

#include "base/base.h"

typedef struct __attribute__((packed)) {
    uint64_t address;
    uint64_t account : 24; /* plus one; 0 marks a free slot */
    uint64_t size : 40;    /* larger blocks are clamped to a terabyte */
    uint16_t born;         /* the bucket */
} LiveBlock;

enum { LIVE_MAX_ACCOUNTS = (1 << 24) - 1 };
#define LIVE_MAX_SIZE ((UINT64_C(1) << 40) - 1)

typedef struct {
    LiveBlock *slots;
    size_t capacity, count;
} LiveBlocks;

/* Returns the block that it replaced; that one's `account` is 0 if there was none. */
LiveBlock live_put(LiveBlocks *live, LiveBlock block);
/* Removes and returns a block; its `account` is 0 if there is none. */
LiveBlock live_take(LiveBlocks *live, uint64_t address);
/* NULL if there is none. */
const LiveBlock *live_find(const LiveBlocks *live, uint64_t address);
void live_clear(LiveBlocks *live);

static inline size_t live_home(const LiveBlocks *live, uint64_t address) {
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (size_t)(((unsigned __int128)hash * live->capacity) >> 64);
}

static inline void live_prefetch(const LiveBlocks *live, uint64_t address) {
    if (live->slots) __builtin_prefetch(&live->slots[live_home(live, address)]);
}
