#include "replay/live.h"

static size_t after(const LiveBlocks *live, size_t slot) {
    return slot + 1 == live->capacity ? 0 : slot + 1;
}

static LiveBlock *find(const LiveBlocks *live, uint64_t address) {
    size_t slot = live_home(live, address);
    while (live->slots[slot].account && live->slots[slot].address != address)
        slot = after(live, slot);
    return &live->slots[slot];
}

/* By half, not double: both tables are in memory while it runs. */
static void grow(LiveBlocks *live) {
    LiveBlocks old = *live;
    live->capacity = MAX(64, old.capacity + old.capacity / 2);
    live->slots = g_new0(LiveBlock, live->capacity);
    for (size_t slot = 0; slot < old.capacity; slot++)
        if (old.slots[slot].account) *find(live, old.slots[slot].address) = old.slots[slot];
    g_free(old.slots);
}

LiveBlock live_put(LiveBlocks *live, LiveBlock block) {
    if (live->count * 4 >= live->capacity * 3) grow(live);
    LiveBlock *slot = find(live, block.address), replaced = *slot;
    live->count += !replaced.account;
    *slot = block;
    return replaced;
}

LiveBlock live_take(LiveBlocks *live, uint64_t address) {
    LiveBlock *found = live->count ? find(live, address) : NULL;
    if (!found || !found->account) return (LiveBlock){0};
    LiveBlock taken = *found;
    live->count--;
    /* Moves back each later block that the gap would cut off from its home. */
    size_t gap = found - live->slots;
    for (size_t slot = after(live, gap); live->slots[slot].account; slot = after(live, slot)) {
        size_t home = live_home(live, live->slots[slot].address);
        if (gap < slot ? home <= gap || home > slot : home <= gap && home > slot) {
            live->slots[gap] = live->slots[slot];
            gap = slot;
        }
    }
    live->slots[gap] = (LiveBlock){0};
    return taken;
}

const LiveBlock *live_find(const LiveBlocks *live, uint64_t address) {
    const LiveBlock *found = live->count ? find(live, address) : NULL;
    return found && found->account ? found : NULL;
}

void live_clear(LiveBlocks *live) {
    g_free(live->slots);
    *live = (LiveBlocks){0};
}
