#include "snapshot/references.h"

/* For each block, whether all that holds it is known. */
static bool *find_explained(const Graph *graph) {
    guint count = graph->blocks->len;
    g_autofree uint32_t *found = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++)
        FOR_EACH_EDGE (graph, i, at)
            found[edge_block(AT(Edge, graph->edges, at))] += graph_edge_name(graph, i, at) != NULL;
    bool *is_explained = g_new(bool, count + 1);
    for (guint i = 0; i < count; i++)
        is_explained[i] = found[i] && (AT(Block, graph->blocks, i).type
                                           ? found[i] == graph->contents[i].references
                                           : graph->contents[i].is_storage);
    return is_explained;
}

static void drop_edges(Graph *graph, const bool *is_explained) {
    guint kept = 0;
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        guint at = block->first_edge, end = graph_edges_end(graph, i);
        for (block->first_edge = kept; at < end; at++) {
            Edge edge = AT(Edge, graph->edges, at);
            if (is_explained[edge_block(edge)] && !graph_edge_name(graph, i, at)) continue;
            AT(uint16_t, graph->edge_slots, kept) = AT(uint16_t, graph->edge_slots, at);
            AT(Edge, graph->edges, kept++) = edge;
        }
    }
    g_array_set_size(graph->edges, kept);
}

static void drop_roots(Graph *graph, const bool *is_explained) {
    guint kept = 0;
    FOR_EACH_VALUE (RootEdge, root, graph->roots)
        if (root->kind <= ROOT_RUNTIME_LOCAL || !is_explained[edge_block(root->edge)])
            AT(RootEdge, graph->roots, kept++) = *root;
    g_array_set_size(graph->roots, kept);
}

void references_drop_stale(Graph *graph) {
    if (!graph->contents) return;
    g_autofree bool *is_explained = find_explained(graph);
    drop_edges(graph, is_explained);
    drop_roots(graph, is_explained);
}
