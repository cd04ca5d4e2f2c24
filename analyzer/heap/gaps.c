#include "heap/gaps.h"

#include "domains.h"

static const DomainRow *row_of(const Graph *graph, const Block *block) {
    const char *name = graph->image->domains[block->domain];
    return name ? domain_row_for(name) : NULL;
}

static void note_gap(GArray *gaps, uint32_t site, uint64_t bytes) {
    FOR_EACH_VALUE (Pin, gap, gaps)
        if (gap->site == site) return (void)(gap->bytes = MAX(gap->bytes, bytes));
    APPEND(Pin, gaps, site, bytes);
}

GArray *gaps_measure(const Graph *graph) {
    g_autoptr(GPtrArray) segments = g_ptr_array_new(), used = g_ptr_array_new();
    for (guint i = graph->host_count; i < graph->listed_count; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        const DomainRow *row = row_of(graph, block);
        if (row == &domain_rows[ROW_CUDA_DEVICE] && !block->is_handle)
            g_ptr_array_add(segments, block);
        if (row && row->key == KEY_POOL_BLOCK) g_ptr_array_add(used, block);
    }
    GArray *gaps = ARRAY_OF(Pin);
    guint next = 0;
    FOR_EACH (Block, segment, segments) {
        uint64_t at = segment->start, end = at + segment->size, longest = 0;
        for (const Block *block; next < used->len && (block = used->pdata[next])->start < end;
             next++) {
            if (block->start > at) longest = MAX(longest, block->start - at);
            at = MAX(at, block->start + block->size);
        }
        note_gap(gaps, segment->site, MAX(longest, end - MIN(at, end)));
    }
    return gaps;
}
