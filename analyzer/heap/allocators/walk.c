#include "heap/allocators/walk.h"

#include <unistd.h>

void walk_open(HeapWalk *walk, Memory *memory, GArray *ranges) {
    walk->memory = memory, walk->window = window_open(memory), walk->pages = pages_new(memory);
    walk->ranges = g_array_ref(ranges);
    walk->taken = ARRAY_OF(TraceRange), walk->cached = ARRAY_OF(uint64_t);
}

void walk_close(HeapWalk *walk) {
    window_close(&walk->window);
    g_free(walk->pages);
    g_array_unref(walk->ranges), g_array_unref(walk->taken), g_array_unref(walk->cached);
}

/* Less than a page between two parts is the allocator's own. */
bool walk_settle(HeapWalk *walk) {
    if (!walk->taken->len) return false;
    memory_ranges_remove(walk->ranges, walk->taken, getpagesize());
    g_array_set_size(walk->taken, 0);
    return true;
}

uint64_t walk_next_word(HeapWalk *walk, uint64_t address, uint64_t end) {
    const uint64_t *words = NULL;
    if (address + 8 <= end) window_words(&walk->window, address, address + 8, end, &words);
    return words ? *words : 0;
}

void walk_pages(HeapWalk *walk, VisitPage *visit, void *context) {
    uint64_t page = getpagesize();
    FOR_EACH_VALUE (TraceRange, range, walk->ranges)
        for (uint64_t at = (range->start + page - 1) & -page, end = range->start + range->size;
             at + page <= end;) {
            const uint64_t *words;
            size_t count = window_words(&walk->window, at, end, end, &words);
            at += ((words ? visit(walk, at, end, context) ?: page : 8 * count) + page - 1) & -page;
        }
}

void walk_take(HeapWalk *walk, uint64_t start, uint64_t end) {
    TraceRange *last = walk->taken->len ? &AT(TraceRange, walk->taken, walk->taken->len - 1) : NULL;
    if (last && last->start + last->size == start)
        last->size += end - start;
    else
        APPEND(TraceRange, walk->taken, start, end - start);
}
