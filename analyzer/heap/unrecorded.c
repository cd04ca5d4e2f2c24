/* Finds the blocks that the trace lacks, so that paths can lead through them: those that were not
 * sampled, those from before a fork or an attach, and the objects in a runtime's arenas.
 *
 * Anonymous memory is walked for each allocator and each runtime. What none of them has is cut into
 * pieces (pieces.c), or kept as ranges, any word of which may hold a block. */
#include "heap/internal.h"

#include "heap/allocators/allocators.h"

enum { LEAST_ARENA = 256 << 10 };

/* The shim cannot tell Python's first from any other mapping. */
static bool is_arena(const Block *block) {
    return block->domain == DOMAIN_MMAP && block->maker & MODULE_PYTHON &&
           block->size >= LEAST_ARENA;
}

static bool lacks_any_kind(const Graph *graph) {
    const TraceHeader *header = &graph->image->header;
    if (graph->has_no_trace || header->sample_interval || header->flags & TRACE_ATTACHED ||
        *header->forked_from)
        return true;
    /* Python maps its first arena before its objects can be recorded. */
    bool has_arenas = false;
    FOR_EACH_VALUE (Block, block, graph->blocks) {
        if (block->call == CALL_PYTHON_OBJECT) return false;
        has_arenas |= is_arena(block);
    }
    return has_arenas;
}

bool unrecorded_exist(const Graph *graph) {
    return trace_is_thinned(&graph->image->header) || lacks_any_kind(graph);
}

void unrecorded_add_block(void *graph, uint64_t start, uint64_t size, enum trace_call call) {
    APPEND(Block, ((Graph *)graph)->blocks, start, size, .domain = DOMAIN_HEAP, .call = call,
           .is_walked = true);
}

static bool is_anonymous(const Area *area) {
    return area->readable && area->writable &&
           (!*area->path || g_str_equal(area->path, "[heap]") ||
            g_str_has_prefix(area->path, "[anon:"));
}

/* All anonymous memory, but for the shim's tables and the mappings that are blocks themselves. */
static void list_ranges(Graph *graph) {
    FOR_EACH_VALUE (Area, area, graph->space.areas) {
        if (!is_anonymous(area)) continue;
        if (graph->unknown_ranges->len && area[-1].end == area->start &&
            area[-1].path == area->path && is_anonymous(area - 1))
            AT(TraceRange, graph->unknown_ranges, graph->unknown_ranges->len - 1).size +=
                area->end - area->start;
        else
            APPEND(TraceRange, graph->unknown_ranges, area->start, area->end - area->start);
    }
    g_autoptr(GArray) known = graph_own_memory(graph);
    FOR_EACH_VALUE (Block, block, graph->blocks)
        if (block->domain == DOMAIN_MMAP && !is_arena(block))
            APPEND(TraceRange, known, block->start, block->size);
    memory_ranges_remove(graph->unknown_ranges, known, 1);
}

static bool is_loaded(const Graph *graph, const Allocator *allocator) {
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (allocator_of_library(area->path) == allocator) return true;
    return false;
}

GArray *unrecorded_add(Graph *graph) {
    bool lacks_only_objects = !lacks_any_kind(graph);
    g_array_set_size(graph->unknown_ranges, 0);
    list_ranges(graph);
    HeapWalk walk = {.add_block = unrecorded_add_block, .context = graph};
    walk_open(&walk, &graph->space.memory, graph->unknown_ranges);
    bool must_guess = graph->image->header.python.is_free_threaded;
    for (const Allocator *const *allocator = allocators; *allocator && !lacks_only_objects;
         allocator++) {
        guint before = graph->blocks->len;
        if ((*allocator)->walk) (*allocator)->walk(&walk);
        walk_settle(&walk);
        must_guess |= graph->blocks->len == before && is_loaded(graph, *allocator);
    }
    for (const Runtime *const *runtime = graph->runtimes; *runtime; runtime++)
        if ((*runtime)->walk) (*runtime)->walk(&walk, &graph->image->header), walk_settle(&walk);
    if (must_guess) pieces_cut(graph);
    graph->unread += walk.unread;
    GArray *cached = g_array_ref(walk.cached);
    walk_close(&walk);
    if (lacks_only_objects) g_array_set_size(graph->unknown_ranges, 0);
    return cached;
}
