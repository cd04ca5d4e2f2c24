/* Many paths may lead to a block. The holder is the one that is most likely to own it: first by
 * the worst step on the path, and only then by length. */
#include "heap/ownership.h"

#include "base/format.h"
#include "base/paths.h"
#include "heap/bookkeeping.h"
#include "heap/copies.h"
#include "heap/internal.h"
#include "heap/labels.h"
#include "heap/losses.h"
#include "heap/roots.h"
#include "trace/snapshots.h"

#include <math.h>

/* How doubtful a step is. */
typedef enum {
    PART,           /* an object's own storage, which makes no path longer */
    REFERENCE,      /* a module's variable, or an attribute */
    NAMED_LOCAL,    /* a local variable of interpreted code */
    ITEM,           /* of a container, which a path cannot tell from the others */
    OBJECT_OWNS,    /* another pointer that an object holds */
    OBJECT_REACHES, /* one to the inside of its runtime's block, which may be only a number */
    RUNNING_FRAME,  /* what such code works on without a name */
    INTERPRETER,    /* the interpreter's own tables, and its way to the running frames */
    CACHED,         /* an object in those tables, where free lists keep stale pointers */
    OWNS,      /* a pointer to a block's start, from a global, a thread-local or another block */
    INTO_LIST, /* a pointer to the middle of a list, as stale ones mostly are */
    POINTS_INSIDE, /* which array libraries do, and so do cursors */
    FROM_STACK,    /* where old values linger */
    PASSING,       /* a block that came or went meanwhile, and has no known holder (passing.h) */
    BORROWS,       /* C code's pointer to an object: usually a registry or a cache */
    SHARES,        /* C code's pointer to an object's buffer, which that object outlives */
    LAST_RESORT,
    DOUBTS
} Doubt;

enum { MAX_NODES = 1 << 21, ANCESTORS_TO_CHECK = 16 };
/* Past so many places that point to one site's blocks, they are taken for one array. */
enum { MOST_PLACES = 8 };
enum { LARGEST_CACHED = 512 };
/* So many claims may stay in a queue after they have been settled. */
enum { FEW_CLAIMS = 1 << 16 };

typedef struct {
    uint32_t block, holder; /* a block, or NO_BLOCK */
    /* The edge's index. Where the holder is no block, the RootEdge's; or NO_BLOCK if it is lost. */
    uint32_t source;
} Claim;

/* A claim on a block of a pool or a device. Such a block holds nothing, so it can wait for all. */
typedef struct {
    Claim claim;
    Doubt doubt;
} LateClaim;

typedef struct {
    bool in_object : 1; /* it is an object, or storage that one owns directly */
    bool is_buffer : 1; /* C memory whose start an object points to */
    bool is_linked : 1; /* C memory that another block of its own site points to */
    /* A *link* is an object's attribute that is another of its own type. */
    bool is_link : 1, has_link : 1;
} Role;

typedef struct {
    const Graph *graph;
    GArray *claims[DOUBTS];
    GArray *late_claims; /* NULL once they are settled */
    uint32_t *node_of;   /* for each block: its node, plus one, once it has a holder */
    Role *roles;         /* for each block */
    GArray *nodes;
    uint32_t
        *index; /* a hash table of the nodes, each plus one: there may be one for every object */
    size_t index_mask;
    Loss loss;          /* of the lost block that is being settled */
    GHashTable *places; /* by site: the last variable that held one of its blocks */
} Tree;

static size_t hash_node(const HeldNode *node) {
    uint64_t hash =
        node->kind == HELD_SITE ? (uint64_t)node->holder << 32 | node->site : node->place;
    return (((hash * TRACE_MIXER + (uintptr_t)node->name) * TRACE_MIXER + (uintptr_t)node->via) *
            TRACE_MIXER) >>
           32;
}

static bool same_node(const HeldNode *a, const HeldNode *b) {
    return a->kind == b->kind && (a->kind != HELD_SITE || a->holder == b->holder) &&
           a->site == b->site && a->name == b->name && a->via == b->via && a->loss == b->loss &&
           a->is_storage == b->is_storage && a->bound == b->bound && a->module == b->module &&
           a->place == b->place;
}

static uint32_t *index_slot(const Tree *tree, const HeldNode *key) {
    size_t slot = hash_node(key) & tree->index_mask;
    while (tree->index[slot] && !same_node(&AT(HeldNode, tree->nodes, tree->index[slot] - 1), key))
        slot = (slot + 1) & tree->index_mask;
    return &tree->index[slot];
}

static void grow_index(Tree *tree) {
    g_free(tree->index);
    tree->index_mask = tree->index_mask * 4 + 3;
    tree->index = g_new0(uint32_t, tree->index_mask + 1);
    for (guint i = 0; i < tree->nodes->len; i++)
        *index_slot(tree, &AT(HeldNode, tree->nodes, i)) = i + 1;
}

static uint32_t node_like(Tree *tree, HeldNode key) {
    if (tree->nodes->len >= tree->index_mask / 2) grow_index(tree);
    uint32_t *slot = index_slot(tree, &key);
    if (!*slot) {
        if (key.kind != HELD_SITE) key.holder = tree->nodes->len;
        g_array_append_val(tree->nodes, key);
        *slot = tree->nodes->len;
    }
    return *slot - 1;
}

/* A node that is already among its holders closes a loop: a list, or a tree. It is one node.
 * Storage forms a loop only with more storage of the same object. */
static uint32_t node_below(Tree *tree, uint32_t holder, HeldNode key) {
    key.kind = HELD_SITE;
    key.name = key.name ? key.name : "";
    key.via = key.via && *key.via ? key.via : "";
    uint32_t at = holder;
    for (int i = 0; i < ANCESTORS_TO_CHECK; i++) {
        HeldNode *node = &AT(HeldNode, tree->nodes, at);
        if (node->kind != HELD_SITE || (key.is_storage && !node->is_storage)) break;
        /* The heads of what is lost are counted apart. */
        if (AT(HeldNode, tree->nodes, node->holder).kind == HELD_LOST) break;
        if (node->site == key.site && node->name == key.name && node->via == key.via &&
            (node->site || node->is_storage == key.is_storage)) {
            node->chain = true;
            return at;
        }
        at = node->holder;
    }
    /* Past the limit, new paths hang straight from their root. */
    while (tree->nodes->len >= MAX_NODES && AT(HeldNode, tree->nodes, holder).kind == HELD_SITE)
        holder = AT(HeldNode, tree->nodes, holder).holder, key.via = "";
    key.holder = holder;
    return node_like(tree, key);
}

static bool is_local_variable(const Graph *graph, uint32_t holder, uint32_t held) {
    return AT(Block, graph->blocks, holder).holds_frames && AT(Block, graph->blocks, held).type;
}

static Doubt from_interpreter(const Block *to) {
    return to->type && !to->is_frame ? CACHED : INTERPRETER;
}

static Doubt doubt_of_slot(const char *name) {
    return !*name ? PART : g_str_equal(name, PATH_ITEM) ? ITEM : REFERENCE;
}

/* Blocks of one kind have the same number, or else 0. Without a trace, their sizes must tell. */
static uint32_t kind_of(const Graph *graph, const Block *block) {
    return graph->has_no_trace ? MIN(block->size, UINT32_MAX) : block->site;
}

static Doubt doubt_of(const Tree *tree, uint32_t holder, Edge edge) {
    const Block *from = &AT(Block, tree->graph->blocks, holder),
                *to = &AT(Block, tree->graph->blocks, edge_block(edge));
    if (tree->graph->labels && label_is_from(tree->graph, holder, edge_block(edge))) return ITEM;
    if (tree->graph->has_no_trace && from->is_passing) return OBJECT_REACHES;
    if (edge & EDGE_UNLIKELY) return LAST_RESORT;
    if (tree->roles[edge_block(edge)].is_buffer && !tree->roles[holder].in_object) return SHARES;
    if (is_local_variable(tree->graph, holder, edge_block(edge)) || (from->is_frame && to->type))
        return RUNNING_FRAME;
    if (from->domain == DOMAIN_MMAP) return FROM_STACK; /* it may be a coroutine's */
    Doubt doubt = tree->roles[holder].in_object                   ? OBJECT_OWNS
                  : from->made_by_runtime || from->in_object_heap ? from_interpreter(to)
                                                                  : OWNS;
    if (to->type && (doubt == OWNS || edge & EDGE_INSIDE)) return BORROWS;
    if (doubt == OWNS && !(edge & EDGE_INSIDE) && tree->roles[edge_block(edge)].is_linked &&
        kind_of(tree->graph, from) != kind_of(tree->graph, to))
        return INTO_LIST;
    if (!(edge & EDGE_INSIDE)) return doubt;
    return doubt == OBJECT_OWNS && to->in_object_heap ? OBJECT_REACHES : POINTS_INSIDE;
}

typedef struct {
    const RootEdge *root;
    const char *name;
    int count;
} Places;

static uint64_t place_of(Tree *tree, const RootEdge *root, const char *name, uint32_t site) {
    Places *places = g_hash_table_lookup(tree->places, GUINT_TO_POINTER(site));
    if (!places)
        g_hash_table_insert(tree->places, GUINT_TO_POINTER(site), places = g_new0(Places, 1));
    if (places->count++ < MOST_PLACES || places->root->module != root->module ||
        places->name != name)
        places->root = root, places->name = name;
    return places->root->offset + 1;
}

static uint32_t node_through(Tree *tree, uint32_t root, const TypePath *path) {
    return path ? node_below(tree, node_through(tree, root, path->holder),
                             (HeldNode){.name = path->type})
                : root;
}

/* A dead object that awaits reuse; or a small one that holds nothing itself and lies right in the
 * runtime's own state, whose size is fixed, as a name does in a cache of lookups. */
static bool is_cached(const Graph *graph, Claim claim) {
    const Block *block = &AT(Block, graph->blocks, claim.block);
    if (block->is_spare) return true;
    if (!block->type || block->size > LARGEST_CACHED ||
        block->first_edge != graph_edges_end(graph, claim.block) ||
        graph_references(graph, claim.block) != 1)
        return false;
    if (claim.holder != NO_BLOCK) return AT(Block, graph->blocks, claim.holder).is_runtime_state;
    return claim.source != NO_BLOCK &&
           g_ptr_array_find(graph->runtime_files, AT(RootEdge, graph->roots, claim.source).module,
                            NULL);
}

static uint32_t holder_node(Tree *tree, Claim claim) {
    const Graph *graph = tree->graph;
    if (is_cached(graph, claim))
        return node_like(tree, (HeldNode){NO_BLOCK, HELD_LOST, .name = "", .loss = LOSS_CACHED});
    if (claim.holder != NO_BLOCK && is_local_variable(graph, claim.holder, claim.block)) {
        const Runtime *runtime = graph->runtimes[AT(Block, graph->blocks, claim.block).runtime];
        return node_like(tree, (HeldNode){NO_BLOCK, HELD_ROOT, .name = runtime->local_variable});
    }
    if (claim.holder != NO_BLOCK) return tree->node_of[claim.holder] - 1;
    if (claim.source == NO_BLOCK)
        return node_like(tree, (HeldNode){NO_BLOCK, HELD_LOST, .name = tree->loss.type,
                                          .via = tree->loss.cycle, .loss = tree->loss.kind});
    const RootEdge *root = &AT(RootEdge, graph->roots, claim.source);
    HeldNode key = {NO_BLOCK, HELD_ROOT, .name = root_name(tree->graph, root),
                    .module = root->module};
    const Block *block = &AT(Block, graph->blocks, claim.block);
    if (root->module) key.place = place_of(tree, root, key.name, kind_of(graph, block));
    key.is_thread_local = root->kind == ROOT_THREAD_LOCAL;
    key.is_variable = root->module || (root->kind == ROOT_RUNTIME_VARIABLE && root->is_variable);
    return node_through(tree, node_like(tree, key), root->through);
}

static void add_claim(Tree *tree, Doubt doubt, Claim claim) {
    if (!block_is_host(&AT(Block, tree->graph->blocks, claim.block)) && tree->late_claims)
        APPEND(LateClaim, tree->late_claims, claim, doubt);
    else
        g_array_append_val(tree->claims[doubt], claim);
}

/* The name of the slot, or NULL. */
static const char *via_of(const Graph *graph, Claim claim) {
    if (claim.source == NO_BLOCK) return NULL;
    if (claim.holder == NO_BLOCK) return AT(RootEdge, graph->roots, claim.source).via;
    return graph_edge_name(graph, claim.holder, claim.source)
               ?: graph->labels ? label_via(graph, claim.holder, claim.block)
                                : NULL;
}

/* An object's buffer counts for the object's type, which says more than its size. */
static const char *name_of(const Graph *graph, Claim claim) {
    const Block *block = &AT(Block, graph->blocks, claim.block);
    if (block->type || !graph->labels) return block_type(block);
    bool is_objects = graph_is_storage(graph, claim.block) ||
                      (claim.holder != NO_BLOCK && AT(Block, graph->blocks, claim.holder).type);
    return label_of(graph, claim.block, !is_objects && !block->is_passing);
}

/* A sampled block stands for others of its kind. */
static void count_in(HeldNode *node, const Block *block, uint64_t sample_interval) {
    bool is_sampled =
        sample_interval && block->domain == DOMAIN_HEAP && !block->is_walked && block->size;
    double weight = is_sampled ? -1 / expm1(-(double)block->size / (double)sample_interval) : 1;
    node->bytes += (uint64_t)(weight * (double)block->size + 0.5);
    node->blocks += (uint64_t)(weight + 0.5);
}

static bool is_within_chain(const Tree *tree, uint32_t block) {
    return tree->roles[block].is_link && tree->roles[block].has_link;
}

static void settle(Tree *tree, Claim claim) {
    const Graph *graph = tree->graph;
    const Block *block = &AT(Block, graph->blocks, claim.block);
    uint32_t node = node_below(tree, holder_node(tree, claim),
                               (HeldNode){.site = block->site,
                                          .name = name_of(graph, claim),
                                          .via = via_of(graph, claim),
                                          .is_storage = graph_is_storage(graph, claim.block),
                                          .bound = graph_bound(graph, claim.block)});
    tree->node_of[claim.block] = node + 1;
    tree->roles[claim.block].in_object =
        block->type || graph_is_storage(graph, claim.block) ||
        (claim.holder != NO_BLOCK && AT(Block, graph->blocks, claim.holder).type &&
         block->in_object_heap);
    bool is_second_reading = graph->has_no_trace && claim.block >= graph->listed_count &&
                             graph_host_block(graph, block->start) != NO_BLOCK;
    if (!is_second_reading)
        count_in(&AT(HeldNode, tree->nodes, node), block, graph->image->header.sample_interval);
    if (graph->copied && block->is_walked)
        AT(HeldNode, tree->nodes, node).copied +=
            copies_within(graph->copied, block->start, block->size);
    uint32_t owners_type = block->type || claim.holder == NO_BLOCK
                               ? block->type
                               : AT(Block, graph->blocks, claim.holder).type;
    FOR_EACH_EDGE (graph, claim.block, i) {
        Edge edge = AT(Edge, graph->edges, i);
        if (tree->node_of[edge_block(edge)]) continue;
        const char *via = graph_edge_name(graph, claim.block, i);
        Doubt doubt = via ? doubt_of_slot(via) : doubt_of(tree, claim.block, edge);
        if (is_within_chain(tree, edge_block(edge)) &&
            AT(Block, graph->blocks, edge_block(edge)).type != owners_type)
            doubt = MAX(doubt, ITEM);
        add_claim(tree, doubt, (Claim){edge_block(edge), claim.block, i});
    }
}

/* Always takes the oldest of the least doubtful claims. */
static void settle_claims(Tree *tree) {
    guint next[DOUBTS] = {0};
    for (Doubt level = PART; level < DOUBTS;) {
        if (next[level] == tree->claims[level]->len) {
            g_array_set_size(tree->claims[level], next[level] = 0);
            level++;
            continue;
        }
        if (next[level] > FEW_CLAIMS && next[level] > tree->claims[level]->len / 2)
            g_array_remove_range(tree->claims[level], 0, next[level]), next[level] = 0;
        Claim claim = AT(Claim, tree->claims[level], next[level]++);
        if (tree->node_of[claim.block]) continue;
        settle(tree, claim);
        level = PART;
    }
}

static void claim_from_roots(Tree *tree) {
    static const Doubt doubts[] = {REFERENCE, NAMED_LOCAL, OWNS,        OWNS,        FROM_STACK,
                                   BORROWS,   LAST_RESORT, LAST_RESORT, LAST_RESORT, LAST_RESORT};
    const Graph *graph = tree->graph;
    FOR_EACH_VALUE (RootEdge, root, graph->roots) {
        if (root->kind == ROOT_UNSURE) {
            add_claim(tree, PASSING, (Claim){edge_block(root->edge), NO_BLOCK, NO_BLOCK});
            continue;
        }
        Doubt doubt = MAX(doubts[root->kind], root->edge & EDGE_INSIDE ? POINTS_INSIDE : REFERENCE);
        if (doubt == OWNS && g_ptr_array_find(graph->runtime_files, root->module, NULL))
            doubt = from_interpreter(&AT(Block, graph->blocks, edge_block(root->edge)));
        else if (doubt == OWNS && AT(Block, graph->blocks, edge_block(root->edge)).type)
            doubt = BORROWS;
        /* Of a chain's variables, the one at its head keeps all of it. */
        if (tree->roles[edge_block(root->edge)].is_linked && doubt == OWNS) doubt = INTO_LIST;
        if (is_within_chain(tree, edge_block(root->edge))) doubt = MAX(doubt, ITEM);
        if (tree->roles[edge_block(root->edge)].is_buffer) doubt = MAX(doubt, SHARES);
        /* The buffers of its files are never cleared, and are near to a root. */
        if (graph->has_no_trace && root->module &&
            g_str_has_prefix(base_name(root->module), "libc.so"))
            doubt = MAX(doubt, SHARES);
        if (root->edge & EDGE_UNLIKELY) doubt = LAST_RESORT;
        add_claim(tree, doubt,
                  (Claim){edge_block(root->edge), NO_BLOCK, root - (RootEdge *)graph->roots->data});
        uint32_t block = edge_block(root->edge);
        for (guint i = AT(Block, graph->blocks, block).first_edge;
             root->kind == ROOT_MAPPING && i < graph_edges_end(graph, block); i++) {
            Edge edge = AT(Edge, graph->edges, i);
            if (!(edge & EDGE_INSIDE) && is_local_variable(graph, block, edge_block(edge)))
                APPEND(Claim, tree->claims[RUNNING_FRAME], edge_block(edge), block, i);
        }
    }
}

static void claim_passing(Tree *tree) {
    /* Without a trace many are, and a path must be able to lead through a row of them. */
    Doubt doubt = tree->graph->has_no_trace ? LAST_RESORT : PASSING;
    tree->loss = (Loss){LOSS_UNKNOWN, "", ""};
    for (guint i = 0; i < tree->graph->blocks->len; i++)
        if (AT(Block, tree->graph->blocks, i).is_passing)
            add_claim(tree, doubt, (Claim){i, NO_BLOCK, NO_BLOCK});
}

/* ---- The blocks of pools and devices ---- */

/* Stands for the global variable that a claim hangs from, or is NULL. */
static const void *global_of(const Tree *tree, Claim claim) {
    if (claim.holder == NO_BLOCK) {
        if (claim.source == NO_BLOCK) return NULL;
        const RootEdge *root = &AT(RootEdge, tree->graph->roots, claim.source);
        return root->module ? root_name(tree->graph, root) : NULL;
    }
    const HeldNode *node = &AT(HeldNode, tree->nodes, tree->node_of[claim.holder] - 1);
    while (node->kind == HELD_SITE) node = &AT(HeldNode, tree->nodes, node->holder);
    return node->module ? node->name : NULL;
}

static int by_block(const void *a, const void *b) {
    return COMPARE(((const LateClaim *)a)->claim.block, ((const LateClaim *)b)->claim.block);
}

/* For each block, whether one that no root leads to points to it. */
static bool *find_wanted_by_lost(const Tree *tree) {
    const Graph *graph = tree->graph;
    bool *is_wanted = g_new0(bool, graph->blocks->len + 1);
    for (guint i = 0; i < graph->host_count; i++) {
        if (tree->node_of[i]) continue;
        FOR_EACH_EDGE (graph, i, at) is_wanted[edge_block(AT(Edge, graph->edges, at))] = true;
    }
    return is_wanted;
}

/* The driver has the address of a pool's segment, which is also that of the first block in it. */
static bool is_in_drivers_data(const Graph *graph, Claim claim) {
    const char *module = claim.holder == NO_BLOCK && claim.source != NO_BLOCK
                             ? AT(RootEdge, graph->roots, claim.source).module
                             : NULL;
    return module && g_str_has_prefix(base_name(module), "libcuda.so");
}

static int rank_of(const LateClaim *late, const Pointer *pointer) {
    return late->doubt == LAST_RESORT ? G_MAXINT - 1
                                      : pointer->suspicion * DOUBTS + (int)late->doubt;
}

/* Each goes to the claim that looks least like bookkeeping. */
static void settle_late_claims(Tree *tree) {
    g_autoptr(GArray) claims = g_steal_pointer(&tree->late_claims);
    if (!claims->len) return;
    g_array_sort(claims, by_block);
    g_autoptr(GArray) pointers = ARRAY_OF(Pointer);
    FOR_EACH_VALUE (LateClaim, late, claims)
        APPEND(Pointer, pointers, late->claim.block, late->claim.holder,
               global_of(tree, late->claim));
    bookkeeping_judge(tree->graph, pointers);
    g_autofree bool *is_wanted_by_lost = find_wanted_by_lost(tree);
    for (guint i = 0; i < claims->len;) {
        uint32_t block = AT(Pointer, pointers, i).block;
        const Claim *best = NULL;
        for (int least = G_MAXINT; i < claims->len && AT(Pointer, pointers, i).block == block;
             i++) {
            const Pointer *pointer = &AT(Pointer, pointers, i);
            const LateClaim *late = &AT(LateClaim, claims, i);
            if (pointer->is_drivers || is_in_drivers_data(tree->graph, late->claim) ||
                (pointer->suspicion && is_wanted_by_lost[block]) || rank_of(late, pointer) >= least)
                continue;
            best = &late->claim, least = rank_of(late, pointer);
        }
        if (best) settle(tree, *best);
    }
}

/* ---- The tree ---- */

/* The edge `at` is of the block `holder`, which is `object` or its storage. */
static void mark_link(Tree *tree, uint32_t object, uint32_t holder, guint at) {
    const Graph *graph = tree->graph;
    uint32_t held = edge_block(AT(Edge, graph->edges, at));
    if (held != object &&
        AT(Block, graph->blocks, held).type == AT(Block, graph->blocks, object).type &&
        g_str_has_prefix(graph_edge_name(graph, holder, at) ?: "", "."))
        tree->roles[held].is_link = tree->roles[object].has_link = true;
}

/* Fills in all of each Role but `in_object`. */
static void classify_targets(Tree *tree) {
    const Graph *graph = tree->graph;
    for (guint i = 0; i < graph->host_count; i++) {
        const Block *from = &AT(Block, graph->blocks, i);
        FOR_EACH_EDGE (graph, i, at) {
            Edge edge = AT(Edge, graph->edges, at);
            const Block *to = &AT(Block, graph->blocks, edge_block(edge));
            if (from->type) mark_link(tree, i, i, at);
            /* An object may keep its attributes in a small block of their own. */
            if (from->type && !to->type && to->in_object_heap)
                FOR_EACH_EDGE (graph, edge_block(edge), inner)
                    mark_link(tree, i, edge_block(edge), inner);
            if (edge & EDGE_INSIDE) continue;
            tree->roles[edge_block(edge)].is_buffer |=
                from->type && !to->in_object_heap && !to->made_by_runtime;
            tree->roles[edge_block(edge)].is_linked |=
                !(edge & EDGE_UNLIKELY) && kind_of(graph, from) &&
                kind_of(graph, to) == kind_of(graph, from) && !to->type;
        }
    }
}

GArray *ownership_tree(const Graph *graph) {
    guint count = graph->blocks->len;
    Tree tree = {graph,
                 .node_of = g_new0(uint32_t, count + 1),
                 .roles = g_new0(Role, count + 1),
                 .nodes = ARRAY_OF(HeldNode),
                 .late_claims = ARRAY_OF(LateClaim),
                 .places = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (Doubt level = PART; level < DOUBTS; level++) tree.claims[level] = ARRAY_OF(Claim);
    classify_targets(&tree);
    claim_from_roots(&tree);
    claim_passing(&tree);
    settle_claims(&tree);
    settle_late_claims(&tree);

    g_autoptr(GArray) heads = losses_find(graph, tree.node_of);
    FOR_EACH_VALUE (LostHead, head, heads) {
        tree.loss = head->loss;
        settle(&tree, (Claim){head->block, NO_BLOCK, NO_BLOCK});
        settle_claims(&tree);
    }

    for (Doubt level = PART; level < DOUBTS; level++) g_array_unref(tree.claims[level]);
    g_free(tree.index);
    g_hash_table_unref(tree.places);
    g_free(tree.node_of);
    g_free(tree.roles);
    if (!graph->has_no_trace) prune_nodes(tree.nodes, graph->image);
    return tree.nodes;
}

void ownership_doubt_losses(GArray *nodes) {
    FOR_EACH_VALUE (HeldNode, node, nodes)
        if (node->kind == HELD_LOST && node->loss < LOSS_UNCOLLECTED) node->loss = LOSS_UNKNOWN;
}
