/* Guesses the old blocks of an allocator whose blocks have no headers, such as jemalloc: one begins
 * wherever something points, and runs on to the next. */
#include "heap/internal.h"

#include "heap/old_heap.h"
#include "process/guards.h"

/* A range may be this large. */
#define LARGEST_RANGE (UINT64_C(16) << 30)
enum { WORD_BITS = 64 };

typedef struct {
    uint64_t start, end;
    uint64_t *cuts; /* a bit for each word */
} Stretch;

/* A cursor on a stack would cut an array just where it grows. */
static bool is_stack(const Graph *graph, const Area *area) {
    const Area *below = area == (Area *)graph->areas->data ? NULL : area - 1;
    return g_str_equal(area->path, "[stack]") ||
           (below && !below->readable && !*below->path && below->end == area->start &&
            below->end - below->start <= LARGEST_GUARD);
}

static int stretch_holds(const void *stretch, const void *address) {
    return ((Stretch *)stretch)->end <= *(uint64_t *)address
               ? -1
               : ((Stretch *)stretch)->start > *(uint64_t *)address;
}

static void cut_at(GArray *stretches, uint64_t address) {
    guint index;
    if (address % 8 || address < AT(Stretch, stretches, 0).start ||
        !g_array_binary_search(stretches, &address, stretch_holds, &index))
        return;
    Stretch *stretch = &AT(Stretch, stretches, index);
    uint64_t word = (address - stretch->start) / 8;
    stretch->cuts[word / WORD_BITS] |= UINT64_C(1) << word % WORD_BITS;
}

static void cut_at_pointers(Graph *graph, GArray *stretches, const Area *area) {
    for (uint64_t at = area->start; at < area->end;) {
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, area->end, area->end, &words);
        for (size_t i = 0; words && i < count; i++) cut_at(stretches, words[i]);
        at += 8 * count;
    }
}

static void add_pieces(Graph *graph, const Stretch *stretch, guint most) {
    uint64_t start = stretch->start, words = (stretch->end - stretch->start) / 8;
    for (uint64_t i = 0; i * WORD_BITS < words; i++)
        for (uint64_t bits = stretch->cuts[i]; bits && graph->blocks->len < most;
             bits &= bits - 1) {
            uint64_t cut = stretch->start + 8 * (i * WORD_BITS + __builtin_ctzll(bits));
            if (cut > start) old_heap_add_block(graph, start, cut - start, CALL_OTHER);
            start = cut;
        }
    if (graph->blocks->len < most)
        old_heap_add_block(graph, start, stretch->end - start, CALL_OTHER);
    else
        APPEND(TraceRange, graph->old_ranges, start, stretch->end - start);
}

void old_pieces_cut(Graph *graph, guint most) {
    g_autoptr(GArray) ranges = g_steal_pointer(&graph->old_ranges), stretches = ARRAY_OF(Stretch);
    graph->old_ranges = ARRAY_OF(TraceRange);
    FOR_EACH_VALUE (TraceRange, range, ranges) {
        if (range->size > LARGEST_RANGE ||
            is_stack(graph, memory_area_at(graph->areas, range->start)))
            g_array_append_val(graph->old_ranges, *range);
        else
            APPEND(Stretch, stretches, range->start, range->start + range->size,
                   g_new0(uint64_t, range->size / 8 / WORD_BITS + 1));
    }
    if (!stretches->len) return;
    FOR_EACH_VALUE (Area, area, graph->areas)
        if (area->readable && area->writable && !area->is_device && !area->is_shared &&
            !is_stack(graph, area))
            cut_at_pointers(graph, stretches, area);
    FOR_EACH_VALUE (Block, block, graph->blocks)
        cut_at(stretches, block->start), cut_at(stretches, (block->start + block->size + 7) & ~7UL);
    FOR_EACH_VALUE (Stretch, stretch, stretches)
        add_pieces(graph, stretch, most), g_free(stretch->cuts);
}
