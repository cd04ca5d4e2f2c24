#include "heap/runtimes/python_pools.h"

#include <string.h>

/* Blocks of one size follow it. The free ones are linked by their first words. */
typedef struct {
    uint32_t used, padding;
    uint64_t first_free, next_pool, previous_pool;
    uint32_t arena, size_class;
    uint32_t fresh_offset,
        last_offset; /* of the first block that was never used, and of the last */
} PoolHeader;

enum { SIZE_STEP = 16, SIZE_CLASSES = 32, POOL_BEFORE_3_10 = 4 << 10, POOL_FROM_3_10 = 16 << 10 };

static uint64_t walk_pool(HeapWalk *walk, uint64_t address, uint64_t end, void *size_of_pools) {
    uint64_t pool_size = *(uint64_t *)size_of_pools;
    const uint64_t *words;
    PoolHeader pool;
    if (address % pool_size || end - address < pool_size) return 0;
    /* The window must hold the pool whole. */
    if (walk->window.end < address + pool_size) walk->window.end = 0;
    if (window_words(&walk->window, address, address + pool_size, end, &words) < pool_size / 8 ||
        !words)
        return 0;
    memcpy(&pool, words, sizeof pool);
    uint64_t size = (pool.size_class + 1UL) * SIZE_STEP;
    if (pool.size_class >= SIZE_CLASSES || pool.last_offset != pool_size - size ||
        pool.fresh_offset > pool_size || (pool.fresh_offset - sizeof pool) % size)
        return 0;

    bool is_free[POOL_FROM_3_10 / SIZE_STEP] = {0};
    for (uint64_t offset = pool.first_free - address;
         offset < pool_size && !is_free[offset / SIZE_STEP]; offset = words[offset / 8] - address)
        is_free[offset / SIZE_STEP] = true;
    uint32_t found = 0;
    for (uint64_t offset = sizeof pool; pool.used && offset < pool.fresh_offset; offset += size) {
        if (is_free[offset / SIZE_STEP]) continue;
        walk->add_block(walk->context, address + offset, size, CALL_PYTHON_OBJECT);
        found++;
    }
    /* A block that is on its way in or out may be counted or not. */
    if (found > pool.used + 1 || found + 1 < pool.used) walk->unread += pool_size;
    walk_take(walk, address, address + pool_size);
    return pool_size;
}

void python_walk_pools(HeapWalk *walk, const TraceHeader *header) {
    uint64_t pool_size = header->python.minor < 10 ? POOL_BEFORE_3_10 : POOL_FROM_3_10;
    if (header->python.minor) walk_pages(walk, walk_pool, &pool_size);
}
