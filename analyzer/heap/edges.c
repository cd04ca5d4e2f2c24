#include "heap/edges.h"

enum { READ_AHEAD_GAP = 1 << 14, READ_AHEAD_BLOCKS = 4096 };

/* In `pointers`, a word of a block with slots has its slot above the address. */
enum { SLOT_SHIFT = 48 };
#define ADDRESS_MASK ((UINT64_C(1) << SLOT_SHIFT) - 1)

/* Where blocks have no headers, a vector's end is also the start of the next block. It is known by
 * its neighbours: begin, end, end of storage. */
static inline bool ends_a_vector(const Block *before, Words words, size_t at) {
    uint64_t value = words.values[at];
    if (before->start + before->size != value || !at) return false;
    uint64_t last = words.values[at - 1];
    return (at > 1 && words.values[at - 2] == before->start &&
            last - before->start <= before->size) ||
           (last == before->start && at + 1 < words.count && words.values[at + 1] == value);
}

/* Returns how many edges `value`, the word `at`, makes. A pool's block or a handle may also be a
 * host block. */
static inline int edges_for(Graph *graph, uint64_t value, Words words, size_t at,
                            Edge edges[static 3]) {
    if (value < graph->low || value >= graph->high) return 0;
    uint32_t other = graph_other_block(graph, value);
    uint32_t found[] = {graph_host_block(graph, value), other,
                        other != NO_BLOCK && other > graph->host_count ? other - 1 : NO_BLOCK};
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++) {
        const Block *block = found[i] == NO_BLOCK ? NULL : &AT(Block, graph->blocks, found[i]);
        /* The collector's lists run through the headers of objects, and own none. */
        if (!block || !block_holds(block, value) || value < block->start + block->object_offset)
            continue;
        bool unlikely = found[i] && !block->type && ends_a_vector(block - 1, words, at);
        edges[count++] = found[i] << EDGE_SHIFT | (unlikely ? EDGE_UNLIKELY : 0) |
                         (value != block->start + block->object_offset ? EDGE_INSIDE : 0);
    }
    return count;
}

void edges_add_root(Graph *graph, RootEdge root, Words words, size_t at) {
    Edge edges[3];
    int count = edges_for(graph, words.values[at], words, at, edges);
    if (count && root.kind == ROOT_STACK) g_array_append_val(graph->on_stacks, words.values[at]);
    while (count--) {
        root.edge = edges[count];
        g_array_append_val(graph->roots, root);
    }
}

void edges_add_from_newcomer(Graph *graph, Words words, size_t at) {
    Edge edges[3];
    for (int count = edges_for(graph, words.values[at], words, at, edges); count--;)
        AT(Block, graph->blocks, edge_block(edges[count])).newcomer_points_here = true;
}

static uint64_t read_ahead_end(const Graph *graph, guint index) {
    const Block *block = &AT(Block, graph->blocks, index),
                *last = &AT(Block, graph->blocks,
                            MIN(index + READ_AHEAD_BLOCKS, graph->host_count - 1));
    while (block < last && block[1].start - block->start - block->size < READ_AHEAD_GAP &&
           block->start - graph->starts[index] < 1 << 18)
        block++;
    return block->start + block->size;
}

/* Only copies what may be pointers. Looking them up is most of the work, and can wait. */
static void scan_block(Graph *graph, guint index) {
    const Block *block = &AT(Block, graph->blocks, index);
    const Slots *slots = graph_slots(graph, index);
    uint64_t start = (block->start + 7) & ~7UL, end = (block->start + block->size) & ~7UL;
    if (slots) {
        end = MIN(end, start + 8UL * graph->contents[index].end_word);
        start += 8UL * graph->contents[index].first_word;
    }
    uint64_t low = graph->low, span = graph->high - low, last = 0, repeats = 0;
    for (uint64_t at = start; at < end;) {
        bool buffered = at >= graph->window.start && at < graph->window.end;
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end,
                                    buffered ? end : read_ahead_end(graph, index), &words);
        for (size_t i = 0; words && i < count; i++) {
            if (G_LIKELY(words[i] - low >= span)) continue;
            if (slots) {
                uint64_t slot = slot_of_word(slots, (at - start) / 8 + i);
                if (slots->names[slot] != SLOT_IGNORED && words[i] <= ADDRESS_MASK)
                    APPEND(uint64_t, graph->pointers, slot << SLOT_SHIFT | words[i]);
                continue;
            }
            repeats = words[i] == last ? repeats + 1 : 0;
            last = words[i];
            if (repeats < 2) g_array_append_val(graph->pointers, last);
        }
        at += count * 8;
    }
}

void edges_scan(Graph *graph) {
    for (const Runtime *const *runtime = graph->runtimes; *runtime; runtime++)
        if ((*runtime)->read_objects) (*runtime)->read_objects(graph, runtime - graph->runtimes);
    for (guint i = 0; i < graph->blocks->len && !graph->memory.is_gone; i++) {
        AT(Block, graph->blocks, i).first_edge = graph->pointers->len;
        if (i < graph->host_count && !AT(Block, graph->blocks, i).is_dead) scan_block(graph, i);
    }
}

/* Every word in a slot makes an edge, as references are counted. */
static void link_block(Graph *graph, guint index, Words words) {
    bool has_slots = graph_slots(graph, index);
    Edge previous = NO_BLOCK, edges[3];
    for (size_t at = 0; at < words.count; at++) {
        uint64_t word = words.values[at];
        uint16_t slot = has_slots ? word >> SLOT_SHIFT : 0;
        for (int found = edges_for(graph, has_slots ? word & ADDRESS_MASK : word, words, at, edges);
             found--;) {
            bool is_new = edges[found] != previous && edge_block(edges[found]) != index;
            if (!is_new && !has_slots) continue;
            previous = edges[found];
            g_array_append_val(graph->edges, previous);
            if (graph->edge_slots) g_array_append_val(graph->edge_slots, slot);
        }
    }
}

void edges_link(Graph *graph) {
    const uint64_t *pointers = (uint64_t *)graph->pointers->data;
    if (graph->contents)
        graph->edge_slots = g_array_sized_new(false, false, sizeof(uint16_t), graph->pointers->len);
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        guint end = i + 1 < graph->blocks->len ? block[1].first_edge : graph->pointers->len;
        Words words = {pointers + block->first_edge, end - block->first_edge};
        block->first_edge = graph->edges->len;
        link_block(graph, i, words);
    }
    g_array_unref(graph->pointers);
    graph->pointers = ARRAY_OF(uint64_t);
}
