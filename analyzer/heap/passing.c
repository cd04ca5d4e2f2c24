#include "heap/passing.h"

#include "heap/edges.h"
#include "heap/internal.h"

typedef struct {
    Graph *graph;
    LiveBlocks come;        /* each has its site, plus one, in place of an account */
    GHashTable *in_realloc; /* the streams whose last event began one */
    bool has_any;
} Passing;

static void mark_gone(Graph *graph, const Event *release) {
    uint32_t index = release->subject == DOMAIN_HEAP ? graph_host_block(graph, release->address)
                                                     : graph_other_block(graph, release->address);
    Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
    if (block && (block->start == release->address || block->domain == DOMAIN_MMAP))
        block->is_passing = true;
}

static void take_event(const Event *event, uint32_t stream, void *context) {
    Passing *passing = context;
    passing->has_any = true;
    if (event->op == OP_MOVE)
        g_hash_table_add(passing->in_realloc, GUINT_TO_POINTER(stream));
    else if (event->op < OP_TALLY && g_hash_table_size(passing->in_realloc))
        g_hash_table_remove(passing->in_realloc, GUINT_TO_POINTER(stream));
    if (event->op == OP_ACQUIRE) {
        const Definition *site = image_definition(passing->graph->image, event->subject, NOTE_SITE);
        if (!site || (uint8_t)site->link != DOMAIN_HEAP || !event->address) return;
        uint64_t size = call_is_small_object((uint8_t)(site->link >> 8))
                            ? trace_sample_own_size(event->size)
                            : MIN(event->size, LIVE_MAX_SIZE);
        live_put(&passing->come, (LiveBlock){event->address, event->subject + 1, size});
    } else if (event->op == OP_RELEASE || event->op == OP_MOVE || event->op == OP_UNMAP) {
        if (!live_take(&passing->come, event->address).account) mark_gone(passing->graph, event);
    }
}

static void add_block(LiveBlock block, void *graph) {
    APPEND(Block, ((Graph *)graph)->blocks, block.address, block.size, block.account - 1,
           .domain = DOMAIN_HEAP, .call = CALL_MALLOC, .is_passing = true);
}

bool passing_add(Graph *graph, Replay *replay, double time) {
    g_autoptr(GHashTable) in_realloc = g_hash_table_new(NULL, NULL);
    Passing passing = {graph, .in_realloc = in_realloc};
    replay_skim(replay, time, take_event, &passing);
    graph->has_moving_block |= g_hash_table_size(in_realloc) > 0;
    live_drain(&passing.come, add_block, graph);
    guint count = graph->blocks->len - graph->listed_count;
    if (!count) return passing.has_any;
    blocks_sort(&AT(Block, graph->blocks, graph->listed_count), count);
    if (graph->contents) g_array_set_size(graph->contents, graph->blocks->len);
    edges_scan_passing(graph);
    return true;
}
