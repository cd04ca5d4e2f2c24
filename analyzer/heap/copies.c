#include "heap/copies.h"

/* A program runs few of the functions that it has loaded, so most pages of those stay shared unless
 * a collector visits them. It has if this share of at least so many is copied. */
#define COLLECTED_SHARE 0.6
enum { LEAST_WITNESSES = 256 };

uint64_t copies_within(const GArray *copied, uint64_t start, uint64_t size) {
    const TraceRange *ranges = (TraceRange *)copied->data;
    guint low = 0, high = copied->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (ranges[middle].start + ranges[middle].size <= start)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t bytes = 0;
    for (; low < copied->len && ranges[low].start < start + size; low++)
        bytes +=
            MIN(ranges[low].start + ranges[low].size, start + size) - MAX(ranges[low].start, start);
    return bytes;
}

bool copies_are_collectors(const Graph *graph) {
    GQuark function = g_quark_from_static_string("function");
    double witnesses = 0, copied = 0;
    FOR_EACH_VALUE (Block, block, graph->blocks)
        if (block->type == function && block->is_walked && !block->is_dead)
            witnesses++, copied += (double)copies_within(graph->copied, block->start, 1);
    return graph->collects && witnesses >= LEAST_WITNESSES && copied >= COLLECTED_SHARE * witnesses;
}
