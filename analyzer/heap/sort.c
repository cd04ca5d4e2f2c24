/* A radix sort in place, as a copy of the blocks would be much of seep's memory. */
#include "heap/internal.h"

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, FEW = 48, KIND_SHIFT = 63 };

static inline uint64_t key_of(const Block *block) {
    return (uint64_t)!block_is_host(block) << KIND_SHIFT | (block->start & INT64_MAX);
}

static void sort_few(Block *blocks, size_t count) {
    for (size_t i = 1; i < count; i++) {
        Block block = blocks[i];
        size_t at = i;
        for (; at && key_of(&blocks[at - 1]) > key_of(&block); at--) blocks[at] = blocks[at - 1];
        blocks[at] = block;
    }
}

void blocks_sort(Block *blocks, size_t count) {
    if (count <= FEW) return sort_few(blocks, count);
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++)
        least = MIN(least, key_of(&blocks[i])), most = MAX(most, key_of(&blocks[i]));
    if (least == most) return;
    int bits = MIN(DIGIT_BITS, (int)g_bit_storage(count) - 1),
        shift = MAX((int)g_bit_storage(most - least) - bits, 0), digits = 1 << bits;

    uint32_t ends[DIGITS], next[DIGITS];
    for (int digit = 0; digit < digits; digit++) ends[digit] = 0;
    for (size_t i = 0; i < count; i++) ends[(key_of(&blocks[i]) - least) >> shift]++;
    for (int digit = 0; digit < digits; digit++)
        next[digit] = digit ? ends[digit - 1] : 0, ends[digit] += next[digit];
    for (int digit = 0; digit < digits; digit++)
        while (next[digit] < ends[digit]) {
            Block block = blocks[next[digit]];
            for (int home; (home = (int)((key_of(&block) - least) >> shift)) != digit;) {
                Block displaced = blocks[next[home]];
                blocks[next[home]++] = block;
                __builtin_prefetch(&blocks[next[home] + 2]);
                block = displaced;
            }
            blocks[next[digit]++] = block;
        }
    for (int digit = 0; digit < digits; digit++) {
        uint32_t first = digit ? ends[digit - 1] : 0;
        blocks_sort(blocks + first, ends[digit] - first);
    }
}
