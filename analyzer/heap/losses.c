/* What is lost hangs from the components that no other points to. Each of those has one cause. */
#include "heap/losses.h"

#include "base/paths.h"
#include "heap/internal.h"

/* The middle of a longer cycle is left out of its text. */
enum { MOST_CYCLE_STEPS = 12 };

typedef struct {
    const Graph *graph;
    const uint32_t *component;
    /* For each block: the extension's object that it hangs from through C's memory, plus one. */
    uint32_t *hider;
    /* For each object: the pointers to it, and those of them that the collector follows. */
    uint32_t *pointers, *followed;
} Lost;

static uint32_t target_of(const Graph *graph, guint edge) {
    return edge_block(AT(Edge, graph->edges, edge));
}

/* The extension's object that keeps an edge from the collector, or may; else NO_BLOCK. */
static uint32_t hider_of(const Lost *lost, uint32_t holder, guint edge) {
    const Graph *graph = lost->graph;
    const Slots *slots = graph_slots(graph, holder);
    if (!slots) return lost->hider[holder] - 1;
    uint16_t slot = AT(uint16_t, graph->edge_slots, edge);
    bool is_hidden =
        slot >= slots->extension.from && slot < slots->extension.to &&
        (slots->extension.is_uncollected || !graph_is_storage(graph, target_of(graph, edge)));
    return is_hidden ? holder : NO_BLOCK;
}

static void spread_hiders(Lost *lost) {
    const Graph *graph = lost->graph;
    g_autoptr(GArray) queue = ARRAY_OF(uint32_t);
    for (uint32_t i = 0; i < graph->blocks->len; i++)
        if (lost->component[i] && graph_slots(graph, i)) g_array_append_val(queue, i);
    for (guint next = 0; next < queue->len; next++) {
        uint32_t holder = AT(uint32_t, queue, next);
        FOR_EACH_EDGE (graph, holder, edge) {
            uint32_t target = target_of(graph, edge), hider = hider_of(lost, holder, edge);
            if (hider == NO_BLOCK || graph_slots(graph, target) || lost->hider[target] ||
                lost->component[target] != lost->component[holder])
                continue;
            lost->hider[target] = hider + 1;
            g_array_append_val(queue, target);
        }
    }
}

static void count_pointers(Lost *lost) {
    const Graph *graph = lost->graph;
    for (uint32_t i = 0; i < graph->blocks->len; i++) {
        if (!lost->component[i]) continue;
        FOR_EACH_EDGE (graph, i, edge) {
            if (AT(Edge, graph->edges, edge) & EDGE_INSIDE) continue;
            lost->pointers[target_of(graph, edge)]++;
            lost->followed[target_of(graph, edge)] += hider_of(lost, i, edge) == NO_BLOCK;
        }
    }
}

/* ---- The text of a cycle ---- */

typedef struct {
    uint32_t block;
    guint from;      /* the Reached that points to it */
    const char *via; /* that slot's name, or NULL */
} Reached;

/* Breadth first from `start`, within its component. The last of the result is `end`. */
static GArray *search(const Lost *lost, uint32_t start, uint32_t end) {
    const Graph *graph = lost->graph;
    GArray *reached = ARRAY_OF(Reached);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    APPEND(Reached, reached, start);
    for (guint next = 0; start != end && next < reached->len; next++) {
        uint32_t holder = AT(Reached, reached, next).block;
        FOR_EACH_EDGE (graph, holder, edge) {
            uint32_t target = target_of(graph, edge);
            if (lost->component[target] != lost->component[start] ||
                !g_hash_table_add(seen, GUINT_TO_POINTER(target + 1)))
                continue;
            APPEND(Reached, reached, target, next, graph_edge_name(graph, holder, edge));
            if (target == end) return reached;
        }
    }
    return reached;
}

/* The shortest way from `start` to `holder`, whose edge closes the cycle. */
static const char *way_round(const Lost *lost, uint32_t start, uint32_t holder, guint edge) {
    const Graph *graph = lost->graph;
    g_autoptr(GArray) reached = search(lost, start, holder);
    APPEND(Reached, reached, start, reached->len - 1, graph_edge_name(graph, holder, edge));
    g_autoptr(GString) way = g_string_new(NULL);
    guint steps = 0;
    for (guint at = reached->len - 1; at; at = AT(Reached, reached, at).from) {
        const Reached *step = &AT(Reached, reached, at);
        const char *type = block_type(&AT(Block, graph->blocks, step->block));
        if (type && (step->block == start || !graph_is_storage(graph, step->block))) {
            if (steps++ == MOST_CYCLE_STEPS) {
                g_string_prepend(way, PATH_JUMP "…");
                break;
            }
            g_string_prepend(g_string_prepend(way, type), PATH_JUMP);
        }
        if (step->via) g_string_prepend(way, step->via);
    }
    return g_intern_string(
        g_string_prepend(way, block_type(&AT(Block, graph->blocks, start)))->str);
}

/* ---- Causes ---- */

/* What the blocks of one component say. */
typedef struct {
    uint32_t forgotten;    /* an object with more references than pointers, plus one */
    uint32_t holder, edge; /* a hidden edge that its target counts; `holder` plus one */
    uint32_t object;       /* any that counts its references, plus one */
    bool is_held_by_another;
} Evidence;

static bool is_surely_hidden(const Lost *lost, uint32_t holder, guint edge) {
    return graph_slots(lost->graph, hider_of(lost, holder, edge))->extension.is_uncollected;
}

static void weigh_block(const Lost *lost, uint32_t block, Evidence *evidence) {
    const Graph *graph = lost->graph;
    uint32_t references = graph_references(graph, block);
    if (references && (!evidence->object || !graph_is_storage(graph, block)))
        evidence->object = block + 1;
    if (references != UNCOUNTED && references > lost->pointers[block])
        evidence->forgotten = block + 1;
    FOR_EACH_EDGE (graph, block, edge) {
        uint32_t target = target_of(graph, edge);
        if (lost->component[target] != lost->component[block] ||
            AT(Edge, graph->edges, edge) & EDGE_INSIDE || hider_of(lost, block, edge) == NO_BLOCK ||
            graph_references(graph, target) <= lost->followed[target])
            continue;
        if (!evidence->holder || is_surely_hidden(lost, block, edge))
            evidence->holder = block + 1, evidence->edge = edge;
    }
}

static LostHead head_of(const Lost *lost, uint32_t component, const Evidence *evidence) {
    const Graph *graph = lost->graph;
    if (evidence->holder) {
        uint32_t holder = evidence->holder - 1, start = target_of(graph, evidence->edge);
        return (LostHead){
            start,
            {is_surely_hidden(lost, holder, evidence->edge) ? LOSS_HIDDEN : LOSS_UNTRAVERSED,
             block_type(&AT(Block, graph->blocks, hider_of(lost, holder, evidence->edge))),
             way_round(lost, start, holder, evidence->edge)}};
    }
    if (evidence->forgotten)
        return (LostHead){
            evidence->forgotten - 1,
            {LOSS_FORGOTTEN, block_type(&AT(Block, graph->blocks, evidence->forgotten - 1)), ""}};
    if (!evidence->object) return (LostHead){component, {LOSS_DROPPED, "", ""}};
    return (LostHead){evidence->object - 1,
                      {graph->collects ? LOSS_GARBAGE : LOSS_UNCOLLECTED, "", ""}};
}

static int by_kind(const void *a, const void *b) {
    return COMPARE(((LostHead *)a)->loss.kind, ((LostHead *)b)->loss.kind);
}

GArray *losses_find(const Graph *graph, const uint32_t *is_held) {
    guint count = graph->blocks->len, counted = graph->contents ? count : 0;
    g_autofree uint32_t *component = components_of(graph, is_held);
    g_autofree uint32_t *hider = g_new0(uint32_t, counted), *pointers = g_new0(uint32_t, counted),
                        *followed = g_new0(uint32_t, counted);
    g_autofree Evidence *evidence = g_new0(Evidence, count + 1);
    Lost lost = {graph, component, hider, pointers, followed};
    if (counted) spread_hiders(&lost), count_pointers(&lost);
    for (uint32_t i = 0; i < count; i++) {
        if (!component[i]) continue;
        if (counted) weigh_block(&lost, i, &evidence[component[i]]);
        FOR_EACH_EDGE (graph, i, edge) {
            uint32_t other = component[target_of(graph, edge)];
            if (other && other != component[i]) evidence[other].is_held_by_another = true;
        }
    }
    GArray *heads = ARRAY_OF(LostHead);
    for (uint32_t i = 0; i < count; i++) {
        if (component[i] != i + 1 || evidence[i + 1].is_held_by_another) continue;
        LostHead head = head_of(&lost, i, &evidence[i + 1]);
        g_array_append_val(heads, head);
    }
    g_array_sort(heads, by_kind);
    return heads;
}
