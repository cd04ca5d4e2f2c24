/* Finds the strongly connected components among some of a graph's blocks. A *component* is a
 * largest set of blocks that all lead to one another: a tangle of cycles, or else one block. */
/* Tarjan's method, with a stack of its own: a list can be millions of blocks deep. */
#include "heap/internal.h"

typedef struct {
    uint32_t block, next_edge;
    uint32_t earliest; /* the first place in `open` that it leads back to */
} Visit;

typedef struct {
    const Graph *graph;
    uint32_t *component;
    uint32_t *place; /* in `open`, plus one; 0 until it is visited */
    GArray *open;    /* the visited blocks that have no component yet */
    GArray *visits;
} Search;

static void enter(Search *search, uint32_t block) {
    g_array_append_val(search->open, block);
    search->place[block] = search->open->len;
    APPEND(Visit, search->visits, block, AT(Block, search->graph->blocks, block).first_edge,
           search->open->len);
}

static void leave(Search *search) {
    Visit done = AT(Visit, search->visits, search->visits->len - 1);
    g_array_set_size(search->visits, search->visits->len - 1);
    if (done.earliest < search->place[done.block]) {
        Visit *caller = &AT(Visit, search->visits, search->visits->len - 1);
        caller->earliest = MIN(caller->earliest, done.earliest);
        return;
    }
    for (guint i = done.earliest - 1; i < search->open->len; i++)
        search->component[AT(uint32_t, search->open, i)] = done.block + 1;
    g_array_set_size(search->open, done.earliest - 1);
}

uint32_t *components_of(const Graph *graph, const uint32_t *is_left_out) {
    guint count = graph->blocks->len;
    g_autofree uint32_t *place = g_new0(uint32_t, count + 1);
    g_autoptr(GArray) open = ARRAY_OF(uint32_t), visits = ARRAY_OF(Visit);
    Search search = {graph, g_new0(uint32_t, count + 1), place, open, visits};
    for (guint start = 0; start < count; start++) {
        if (!is_left_out[start] && !place[start]) enter(&search, start);
        while (visits->len) {
            Visit *visit = &AT(Visit, visits, visits->len - 1);
            if (visit->next_edge == graph_edges_end(graph, visit->block)) {
                leave(&search);
                continue;
            }
            uint32_t next = edge_block(AT(Edge, graph->edges, visit->next_edge++));
            if (is_left_out[next] || search.component[next]) continue;
            if (place[next])
                visit->earliest = MIN(visit->earliest, place[next]);
            else
                enter(&search, next);
        }
    }
    return search.component;
}
