#include "heap/newcomers.h"

#include "heap/edges.h"

#include <unistd.h>

static bool is_in_graph(const Graph *graph, LiveBlock live) {
    uint32_t index = graph_host_block(graph, live.address);
    const Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
    return block && block->start == live.address && block->size == live.size &&
           block->site == AT(Account, graph->accounts, live.account - 1).site;
}

/* TraceRanges, in order. */
static GArray *find_newcomers(const Graph *graph, const LiveBlocks *heap) {
    GArray *newcomers = ARRAY_OF(TraceRange);
    for (size_t slot = 0; slot < heap->capacity; slot++) {
        LiveBlock live = live_block(&heap->slots[slot]);
        if (live.account && !is_in_graph(graph, live))
            APPEND(TraceRange, newcomers, live.address, live.size & ~7UL);
    }
    g_array_sort(newcomers, memory_range_order);
    return newcomers;
}

static uint64_t end_of(const TraceRange *range) { return range->start + range->size; }

static void scan_newcomer(Graph *graph, const TraceRange *newcomer, uint64_t read_ahead_end) {
    for (uint64_t at = newcomer->start; at + 8 <= end_of(newcomer);) {
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end_of(newcomer), read_ahead_end, &words);
        for (size_t i = 0; words && i < count; i++)
            edges_add_from_newcomer(graph, (Words){words, count}, i);
        at += 8 * MAX(count, 1);
    }
}

void newcomers_scan(Graph *graph, const Ledger *ledger) {
    g_autoptr(GArray) newcomers = find_newcomers(graph, &ledger->blocks[DOMAIN_HEAP]);
    const TraceRange *all = (TraceRange *)newcomers->data;
    g_autoptr(GArray) areas_now = memory_areas(graph->image->header.pid);
    graph->memory.areas = areas_now;
    graph->window.end = 0;
    /* Blocks with no whole page between them are read together. */
    for (guint i = 0, last = 0; i < newcomers->len; i++) {
        last = MAX(last, i);
        while (last + 1 < newcomers->len &&
               all[last + 1].start < end_of(&all[last]) + getpagesize())
            last++;
        scan_newcomer(graph, &all[i], end_of(&all[last]));
    }
    graph->memory.areas = graph->areas;
}

void newcomers_assume_any(Graph *graph) {
    FOR_EACH_VALUE (Block, block, graph->blocks) block->newcomer_points_here = true;
}
