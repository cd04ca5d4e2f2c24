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
        if (!site || site_domain(site) != DOMAIN_HEAP || !event->address) return;
        uint64_t size = call_is_small_object(site_call(site)) ? trace_sample_own_size(event->size)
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

/* ---- Without a trace ---- */

static uint32_t head_of(Pages *pages, const Block *block) {
    enum { HEAD_BYTES = 64 };
    uint64_t hash = 0;
    for (uint64_t at = 0; at + 8 <= MIN(block->size, HEAD_BYTES); at += 8)
        hash = (hash + pages_word(pages, block->start + at)) * TRACE_MIXER, hash ^= hash >> 32;
    return hash;
}

uint32_t *passing_note_heads(Graph *graph) {
    g_autofree Pages *pages = pages_new(&graph->space.memory);
    uint32_t *heads = g_new(uint32_t, graph->host_count + 1);
    for (guint i = 0; i < graph->host_count; i++)
        heads[i] = head_of(pages, &AT(Block, graph->blocks, i));
    return heads;
}

void passing_walk_again(Graph *graph, uint32_t *heads) {
    g_autoptr(GArray) now = ARRAY_OF(Block);
    GArray *listed = graph->blocks;
    graph->blocks = now;
    uint64_t unread = graph->unread;
    g_array_unref(unrecorded_add(graph));
    graph->unread = MIN(unread, graph->unread - unread); /* the heap grew during one walk */
    graph->blocks = listed;
    g_autofree Pages *pages = pages_new(&graph->space.memory);
    guint kept = 0;
    FOR_EACH_VALUE (Block, block, now) {
        uint32_t before = graph_host_block(graph, block->start);
        if (block_is_guessed(block) ||
            (before != NO_BLOCK && heads[before] == head_of(pages, block)))
            continue;
        block->is_passing = true;
        AT(Block, now, kept++) = *block;
    }
    g_free(heads);
    blocks_sort((Block *)now->data, kept);
    g_array_append_vals(graph->blocks, now->data, kept);
    if (graph->contents) g_array_set_size(graph->contents, graph->blocks->len);
    edges_scan_passing(graph);
}
