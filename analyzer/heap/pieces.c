/* Guesses the blocks of an allocator that has no walk, such as mimalloc: one begins
 * wherever something points, and runs on to the next. */
#include "heap/internal.h"

/* A range may be this large. */
#define LARGEST_RANGE (UINT64_C(16) << 30)
/* Past so many blocks, the rest is kept as ranges. */
enum { MOST_BLOCKS = 1 << 24, WORD_BITS = 64 };

typedef struct {
    uint64_t start, end;
    uint64_t *cuts; /* a bit for each word */
} Stretch;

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

static void add_pieces(Graph *graph, const Stretch *stretch) {
    uint64_t start = stretch->start, words = (stretch->end - stretch->start) / 8;
    for (uint64_t i = 0; i * WORD_BITS < words; i++)
        for (uint64_t bits = stretch->cuts[i]; bits && graph->blocks->len < MOST_BLOCKS;
             bits &= bits - 1) {
            uint64_t cut = stretch->start + 8 * (i * WORD_BITS + __builtin_ctzll(bits));
            if (cut > start) unrecorded_add_block(graph, start, cut - start, CALL_OTHER);
            start = cut;
        }
    if (graph->blocks->len < MOST_BLOCKS)
        unrecorded_add_block(graph, start, stretch->end - start, CALL_OTHER);
    else
        APPEND(TraceRange, graph->unknown_ranges, start, stretch->end - start);
}

/* Stacks are left out, as a cursor on one would cut an array just where it grows. */
void pieces_cut(Graph *graph) {
    g_autoptr(GArray) ranges = g_steal_pointer(&graph->unknown_ranges),
                      stretches = ARRAY_OF(Stretch);
    graph->unknown_ranges = ARRAY_OF(TraceRange);
    FOR_EACH_VALUE (TraceRange, range, ranges) {
        if (range->size > LARGEST_RANGE ||
            memory_is_stack(graph->space.areas, memory_area_at(graph->space.areas, range->start)))
            g_array_append_val(graph->unknown_ranges, *range);
        else
            APPEND(Stretch, stretches, range->start, range->start + range->size,
                   g_new0(uint64_t, range->size / 8 / WORD_BITS + 1));
    }
    if (!stretches->len) return;
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (area->readable && area->writable && !area->is_device && !area->is_shared &&
            !memory_is_stack(graph->space.areas, area))
            cut_at_pointers(graph, stretches, area);
    FOR_EACH_VALUE (Block, block, graph->blocks)
        cut_at(stretches, block->start), cut_at(stretches, (block->start + block->size + 7) & ~7UL);
    FOR_EACH_VALUE (Stretch, stretch, stretches) add_pieces(graph, stretch), g_free(stretch->cuts);
}
