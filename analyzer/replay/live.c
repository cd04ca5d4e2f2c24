#include "replay/live.h"

/* Up to so many slots, memory is cheap, and a table is kept half empty for shorter searches. */
enum { SMALL_TABLE = 1 << 16 };

void live_drain(LiveBlocks *live, void (*take)(LiveBlock block, void *context), void *context) {
    for (size_t index = 0, released = 0; index < live->capacity; index++) {
        if (live->slots[index].size_and_account) take(live_block(&live->slots[index]), context);
        if (index % SMALL_TABLE == 0)
            release_used(live->slots, index * sizeof(LiveSlot), &released);
    }
    live_clear(live);
}

static void put_again(LiveBlock block, void *live) { live_put(live, block); }

/* A large table grows by half, not double. It fills in the order in which the old one empties, so
 * the two are never in memory together. */
void live_grow(LiveBlocks *live) {
    LiveBlocks old = *live;
    bool is_small = old.capacity < SMALL_TABLE;
    live->capacity = is_small ? MAX(64, 2 * old.capacity) : old.capacity + old.capacity / 2;
    live->most = is_small ? live->capacity / 2 : live->capacity / 4 * 3;
    live->slots = g_new0(LiveSlot, live->capacity);
    live->count = 0;
    live_drain(&old, put_again, live);
}

/* Moves back each later block that the gap would cut off from its home. */
void live_remove(LiveBlocks *live, LiveSlot *slot) {
    size_t gap = slot - live->slots;
    for (size_t index = live_after(live, gap); live->slots[index].size_and_account;
         index = live_after(live, index)) {
        size_t home = live_home(live, live->slots[index].address);
        if (gap < index ? home <= gap || home > index : home <= gap && home > index) {
            live->slots[gap] = live->slots[index];
            gap = index;
        }
    }
    live->slots[gap] = (LiveSlot){0};
    live->count--;
}

void live_clear(LiveBlocks *live) {
    g_free(live->slots);
    *live = (LiveBlocks){0};
}
