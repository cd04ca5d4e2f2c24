#include "heap/edges.h"

enum { READ_AHEAD_GAP = 1 << 14, READ_AHEAD_BLOCKS = 4096, READ_AHEAD_BYTES = 1 << 18 };
/* A word may point into a host block, two of a pool's, and a late one. */
enum { MOST_EDGES = 4 };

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
                            Edge edges[static MOST_EDGES]) {
    if (value < graph->low || value >= graph->high) return 0;
    uint32_t other = graph_other_block(graph, value);
    uint32_t found[] = {graph_host_block(graph, value), other,
                        other != NO_BLOCK && other > graph->host_count ? other - 1 : NO_BLOCK,
                        graph_late_block(graph, value)};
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

static bool may_be_heap(const Graph *graph, uint64_t value) {
    if (value % 8 || value < graph->low || value >= graph->high) return false;
    const Area *area = memory_area_at(graph->space.areas, value);
    return !area || (*area->path != '/' && !g_str_equal(area->path, "[stack]"));
}

void edges_add_root(Graph *graph, RootEdge root, Words words, size_t at) {
    Edge edges[MOST_EDGES];
    uint64_t value = words.values[at];
    int count = edges_for(graph, value, words, at, edges);
    if (count && root.kind == ROOT_STACK) g_array_append_val(graph->on_stacks, value);
    if (root.kind <= ROOT_THREAD_LOCAL && may_be_heap(graph, value))
        APPEND(LooseRoot, graph->loose_roots, root, value);
    while (count--) {
        root.edge = edges[count];
        g_array_append_val(graph->roots, root);
    }
}

static uint64_t read_ahead_end(const Graph *graph, guint index) {
    guint end = index < graph->host_count ? graph->host_count : graph->blocks->len;
    const Block *first = &AT(Block, graph->blocks, index), *block = first,
                *last = &AT(Block, graph->blocks, MIN(index + READ_AHEAD_BLOCKS, end - 1));
    while (block < last && block[1].start - block->start - block->size < READ_AHEAD_GAP &&
           block->start - first->start < READ_AHEAD_BYTES)
        block++;
    return block->start + block->size;
}

/* A clone lacks what was marked with MADV_DONTFORK, and a core what its filter left out. */
static bool is_missing(const Graph *graph, uint64_t address) {
    const Area *area = memory_area_at(graph->space.areas, address);
    return !area || (graph->space.memory.is_core && !area->dump_size);
}

/* Only copies what may be pointers. Looking them up is most of the work, and can wait. */
static void scan_block(Graph *graph, guint index) {
    const Block *block = &AT(Block, graph->blocks, index);
    const Slots *slots = graph_slots(graph, index);
    uint64_t start = (block->start + 7) & ~7UL, end = (block->start + block->size) & ~7UL;
    if (slots) {
        end = MIN(end, start + 8UL * graph_contents(graph, index)->end_word);
        if (!block->type) start += 8UL * graph_contents(graph, index)->first_word;
    }
    uint64_t low = graph->low, span = graph->high - low, last = 0, repeats = 0;
    for (uint64_t at = start; at < end;) {
        bool buffered = at >= graph->window.start && at < graph->window.end;
        const uint64_t *words;
        size_t count = window_words(&graph->window, at, end,
                                    buffered ? end : read_ahead_end(graph, index), &words);
        if (!words && is_missing(graph, at)) {
            g_array_append_val(graph->missing, index);
            return;
        }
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
    for (guint i = 0; i < graph->blocks->len && !graph->space.memory.is_gone; i++) {
        AT(Block, graph->blocks, i).first_edge = graph->pointers->len;
        if (i < graph->host_count && !AT(Block, graph->blocks, i).is_dead) scan_block(graph, i);
    }
}

void edges_scan_passing(Graph *graph) {
    guint missing = graph->missing->len;
    graph->window.end = 0;
    for (guint i = graph->listed_count; i < graph->blocks->len; i++)
        AT(Block, graph->blocks, i).first_edge = graph->pointers->len, scan_block(graph, i);
    g_array_set_size(graph->missing, missing);
    FOR_EACH_VALUE (LooseRoot, loose, graph->loose_roots) {
        uint32_t index = graph_late_block(graph, loose->value);
        const Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
        if (!block || !block_holds(block, loose->value)) continue;
        loose->root.edge = index << EDGE_SHIFT | (loose->value != block->start ? EDGE_INSIDE : 0);
        g_array_append_val(graph->roots, loose->root);
    }
}

/* Every word in a slot makes an edge, as references are counted. */
static void link_block(Graph *graph, guint index, Words words) {
    bool has_slots = graph_slots(graph, index);
    Edge previous = NO_BLOCK, edges[MOST_EDGES];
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
    /* A block that has gone may have taken its memory with it. */
    FOR_EACH_VALUE (uint32_t, index, graph->missing)
        if (!AT(Block, graph->blocks, *index).is_passing)
            graph->unread += AT(Block, graph->blocks, *index).size;
    uint64_t *pointers = (uint64_t *)graph->pointers->data;
    size_t released = 0;
    if (graph->contents)
        graph->edge_slots = g_array_sized_new(false, false, sizeof(uint16_t), graph->pointers->len);
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        guint end = i + 1 < graph->blocks->len ? block[1].first_edge : graph->pointers->len;
        Words words = {pointers + block->first_edge, end - block->first_edge};
        block->first_edge = graph->edges->len;
        link_block(graph, i, words);
        release_used(pointers, end * sizeof *pointers, &released);
    }
    g_array_unref(graph->pointers);
    graph->pointers = ARRAY_OF(uint64_t);
}
