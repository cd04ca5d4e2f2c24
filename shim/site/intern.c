#include "site/intern.h"

#include <sys/mman.h>

/* Each table is four times the last, up to 16 MiB. An entry holds too little of its hash to be
 * moved, so old tables stay, and an entry moves up when it is next looked for. */
enum { FIRST_BITS = 13, GENERATIONS = 5, LINE = 8, HUGE_PAGE = 2 << 20, SPARE_IDS = 1 << 16 };

PER_IMAGE InternTable *intern_table;

PER_IMAGE static struct {
    InternTable *tables[GENERATIONS];
    _Alignas(64) uint32_t last_id;
} interned;

static size_t table_size(size_t slots) { return sizeof(InternTable) + slots * sizeof(uint64_t); }

static void add_generation(int generation) {
    size_t slots = (size_t)1 << (FIRST_BITS + 2 * generation), size = table_size(slots);
    InternTable *table = sys_image_memory(size);
    if (!table) return;
    if (size > HUGE_PAGE) sys(madvise, table, size, MADV_HUGEPAGE);
    table->mask = slots - 1;
    STORE(interned.tables[generation], table);
    STORE(intern_table, table);
}

bool intern_start(void) {
    add_generation(0);
    return intern_table;
}

void intern_stop(void) {
    for (InternTable **table = interned.tables; table < interned.tables + GENERATIONS; table++)
        if (*table) sys_free_image_memory(*table, table_size((*table)->mask + 1));
}

static uint32_t find_in(const InternTable *table, uint64_t hash) {
    for (uint64_t way = 0; way < LINE; way++) {
        uint64_t entry = LOAD(table->entries[(hash ^ way) & table->mask]);
        if (!entry) break;
        if ((entry ^ hash) < TRACE_MAX_IDS) return entry % TRACE_MAX_IDS;
    }
    return 0;
}

SLOW_PATH uint32_t intern_find_slow(uint64_t hash) {
    const InternTable *newest = LOAD(intern_table);
    uint32_t id = find_in(newest, hash);
    if (id) return id;
    for (int generation = GENERATIONS - 1; generation-- && !id;) {
        const InternTable *table = LOAD(interned.tables[generation]);
        if (table && table != newest) id = find_in(table, hash);
    }
    if (id) intern_add(hash, id);
    return id;
}

void intern_add(uint64_t hash, uint32_t id) {
    InternTable *table = LOAD(intern_table);
    uint64_t way = 0;
    while (way < LINE && LOAD(table->entries[(hash ^ way) & table->mask])) way++;
    bool replaces = way == LINE;
    if (replaces) way = id % LINE;
    STORE(table->entries[(hash ^ way) & table->mask], intern_entry(hash, id));
    if (replaces || FETCH_ADD(table->used, 1) != table->mask / 3) return;
    int next = (__builtin_popcountll(table->mask) - FIRST_BITS) / 2 + 1;
    if (next < GENERATIONS) add_generation(next);
}

static uint32_t take_ids(uint32_t count, uint32_t limit) {
    if (LOAD(interned.last_id) + count >= limit) return 0;
    uint32_t first = FETCH_ADD(interned.last_id, count) + 1;
    return first + count <= limit ? first : 0;
}

uint32_t intern_new_ids(uint32_t count) { return take_ids(count, TRACE_MAX_IDS - SPARE_IDS); }

uint32_t intern_spare_id(void) { return take_ids(1, TRACE_MAX_IDS); }
