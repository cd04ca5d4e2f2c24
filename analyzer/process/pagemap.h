/* What the kernel says of each page of a process. Asking touches none of them. */
#pragma once

#include "base/base.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_FILE (UINT64_C(1) << 61)      /* or shared memory */
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56) /* no other process maps it */

/* Larger areas are reserves, and would take seconds to look through. */
#define PAGEMAP_LARGEST_AREA (UINT64_C(64) << 30)

enum { PAGEMAP_WINDOW = 2048 };

/* It reads ahead, so it is quick for rising pages. Start with only `file` set. */
typedef struct {
    int file; /* open on /proc/PID/pagemap */
    uint64_t first, count, entries[PAGEMAP_WINDOW];
    bool has_failed; /* as when the process has ended */
} Pagemap;

void pagemap_load(Pagemap *map, uint64_t page, uint64_t end);

/* The flags of the page with this number. Those before `end` are likely to be next. */
static inline uint64_t pagemap_flags(Pagemap *map, uint64_t page, uint64_t end) {
    if (page - map->first >= map->count) pagemap_load(map, page, end);
    return map->entries[page - map->first];
}
