/* Maps the hash of a site or a Python function to its ID in the trace, for all threads, lock-free.
 *
 * It is only a cache. When two threads race, or an entry is pushed out, the same thing gets a
 * second ID, and the analyzer merges the two. */
#pragma once

#include "base/sys.h"
#include "trace_format.h"

typedef struct {
    uint64_t mask;
    _Alignas(64) uint32_t used;
    _Alignas(64) uint64_t entries[]; /* the hash's top 40 bits, then a 24-bit ID */
} InternTable;

extern InternTable *intern_table;

bool intern_start(void);
void intern_stop(void);
uint32_t intern_find_slow(uint64_t hash);
void intern_add(uint64_t hash, uint32_t id);

/* The first of `count` new IDs, or 0 past the limit. */
uint32_t intern_new_ids(uint32_t count);
/* One of the few IDs kept for sites without a stack, so that totals stay right past the limit. */
uint32_t intern_spare_id(void);

INLINE uint64_t intern_entry(uint64_t hash, uint32_t id) {
    return (hash & -(uint64_t)TRACE_MAX_IDS) | id;
}

INLINE void intern_prefetch(uint64_t hash) {
    const InternTable *table = LOAD(intern_table);
    __builtin_prefetch(&table->entries[hash & table->mask]);
}

/* 0 if unknown. */
INLINE uint32_t intern_find(uint64_t hash) {
    const InternTable *table = LOAD(intern_table);
    uint64_t entry = LOAD(table->entries[hash & table->mask]);
    return LIKELY((entry ^ hash) < TRACE_MAX_IDS) ? entry % TRACE_MAX_IDS : intern_find_slow(hash);
}
