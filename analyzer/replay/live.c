#include "replay/live.h"

/* Up to so many slots, memory is cheap, and a table is kept half empty for shorter searches. */
enum { SMALL_TABLE = 1 << 16 };

/* A large table grows by half, not double: both are in memory while this runs. */
void live_grow(LiveBlocks *live) {
    LiveBlocks old = *live;
    bool is_small = old.capacity < SMALL_TABLE;
    live->capacity = is_small ? MAX(64, 2 * old.capacity) : old.capacity + old.capacity / 2;
    live->most = is_small ? live->capacity / 2 : live->capacity / 4 * 3;
    live->slots = g_new0(LiveSlot, live->capacity);
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].size_and_account)
            *live_slot(live, old.slots[index].address) = old.slots[index];
    g_free(old.slots);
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
