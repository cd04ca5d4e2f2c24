#include "heap/references.h"

#include "heap/runtime.h"

/* For each block, whether all that holds it is known. */
static bool *find_explained(const Graph *graph) {
    guint count = graph->blocks->len;
    g_autofree uint32_t *found = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++) {
        if (AT(Block, graph->blocks, i).is_passing) continue; /* its references may have moved */
        FOR_EACH_EDGE (graph, i, at)
            found[edge_block(AT(Edge, graph->edges, at))] += graph_edge_name(graph, i, at) != NULL;
    }
    bool *is_explained = g_new(bool, count + 1);
    for (guint i = 0; i < count; i++)
        is_explained[i] =
            found[i] && (AT(Block, graph->blocks, i).type ? found[i] == graph_references(graph, i)
                                                          : graph_contents(graph, i)->is_storage);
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

/* The type of the object that a root of the runtime's own points to, if it reuses such; or NULL. */
static const char *reused_type(const Graph *graph, const RootEdge *root) {
    const Block *block = &AT(Block, graph->blocks, edge_block(root->edge));
    if (!block->type || block->is_dead || block->is_spare) return NULL;
    const Runtime *runtime = graph->runtimes[block->runtime];
    return runtime->reuses && runtime->reuses(block_type(block)) &&
                   g_ptr_array_find(graph->runtime_files, root->module, NULL)
               ? block_type(block)
               : NULL;
}

/* A free list that is an array keeps the addresses of the objects that it has handed out. Nothing
 * else in a runtime's state has so many of one such type side by side. */
static void drop_spent_free_lists(Graph *graph) {
    enum { LEAST_RUN = 4 };
    RootEdge *roots = (RootEdge *)graph->roots->data;
    guint kept = 0;
    for (guint first = 0, end; first < graph->roots->len; first = end) {
        const char *type = reused_type(graph, &roots[first]);
        for (end = first + 1; type && end < graph->roots->len; end++)
            if (roots[end].offset != roots[end - 1].offset + 8 ||
                reused_type(graph, &roots[end]) != type)
                break;
        for (guint i = first; i < end && end - first < LEAST_RUN; i++) roots[kept++] = roots[i];
    }
    g_array_set_size(graph->roots, kept);
}

void references_drop_stale(Graph *graph) {
    if (!graph->contents) return;
    g_autofree bool *is_explained = find_explained(graph);
    drop_spent_free_lists(graph);
    drop_edges(graph, is_explained);
    drop_roots(graph, is_explained);
}
