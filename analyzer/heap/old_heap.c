#include "heap/old_heap.h"

#include "heap/allocators/allocators.h"
#include "heap/internal.h"

#include <unistd.h>

/* Each block costs the watcher some 100 bytes. Past so many, the rest is kept as ranges. */
enum { MOST_BLOCKS = 1 << 24 };

void old_heap_add_block(Graph *graph, uint64_t start, uint64_t size, enum trace_call call) {
    APPEND(Block, graph->blocks, start, size, .domain = DOMAIN_HEAP, .call = call, .is_old = true);
}

static void add_block(void *graph, uint64_t start, uint64_t size) {
    old_heap_add_block(graph, start, size, CALL_MALLOC);
}

static bool is_full(const void *graph) {
    return ((const Graph *)graph)->blocks->len >= MOST_BLOCKS;
}

/* Returns the bytes that it has dealt with. */
static uint64_t walk_page(Graph *graph, HeapWalk *walk, uint64_t at) {
    uint64_t size = 0;
    for (const Allocator *const *allocator = allocators; !size && *allocator; allocator++)
        if ((*allocator)->walk_page) size = (*allocator)->walk_page(walk, at);
    for (const Runtime *const *runtime = graph->runtimes; !size && *runtime; runtime++)
        if ((*runtime)->walk_page && (size = (*runtime)->walk_page(graph, at, walk->end)))
            walk_take(walk, at, at + size);
    return size ?: (uint64_t)getpagesize();
}

static void walk_range(Graph *graph, const Area *area, uint64_t start, uint64_t end) {
    HeapWalk walk = {&graph->window, end, start, graph->old_ranges, add_block, is_full, graph};
    bool is_break = g_str_equal(area->path, "[heap]");
    for (const Allocator *const *allocator = allocators; is_break && *allocator; allocator++)
        if ((*allocator)->walk_break) (*allocator)->walk_break(&walk, start, end);
    for (uint64_t at = start; !is_break && at < end && !is_full(graph);) {
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end, end, &words);
        at += words ? walk_page(graph, &walk, at) : 8 * count;
    }
    walk_take(&walk, end, end);
}

static bool has_blocks_that_no_walk_finds(const Graph *graph) {
    FOR_EACH_VALUE (Area, area, graph->areas) {
        const Allocator *allocator = allocator_of_library(area->path);
        if (allocator && !allocator->walk_page) return true;
    }
    return graph->image->header.python.is_free_threaded;
}

/* The shim's tables, and the mappings that are recorded; in order. */
static GArray *ranges_to_skip(Graph *graph) {
    GArray *ranges = ARRAY_OF(TraceRange);
    uint64_t list = graph->image->header.own_memory_at, count = 0;
    memory_read(&graph->memory, list, &count, sizeof count);
    g_array_set_size(ranges, MIN(count, TRACE_MAX_OWN_RANGES));
    memory_read(&graph->memory, list + offsetof(TraceOwnMemory, ranges), ranges->data,
                ranges->len * sizeof(TraceRange));
    FOR_EACH_VALUE (Block, block, graph->blocks)
        if (block->domain == DOMAIN_MMAP) APPEND(TraceRange, ranges, block->start, block->size);
    g_array_sort(ranges, memory_range_order);
    return ranges;
}

static bool is_anonymous(const Area *area) {
    return area->readable && area->writable &&
           (!*area->path || g_str_equal(area->path, "[heap]") ||
            g_str_has_prefix(area->path, "[anon:"));
}

void old_heap_add(Graph *graph) {
    g_autoptr(GArray) skipped = ranges_to_skip(graph);
    uint64_t page = getpagesize(), at = 0;
    guint next = 0;
    FOR_EACH_VALUE (Area, area, graph->areas) {
        if (!is_anonymous(area)) continue;
        for (at = MAX(at, area->start);
             next < skipped->len && AT(TraceRange, skipped, next).start < area->end; next++) {
            TraceRange range = AT(TraceRange, skipped, next);
            if (range.start > at) walk_range(graph, area, at, range.start & -page);
            at = MAX(at, (range.start + range.size + page - 1) & -page);
        }
        if (at < area->end) walk_range(graph, area, at, area->end);
    }
    if (has_blocks_that_no_walk_finds(graph)) old_pieces_cut(graph, MOST_BLOCKS);
}
