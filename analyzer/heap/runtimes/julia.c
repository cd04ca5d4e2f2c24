/* Julia, whose objects are found from its modules and stacks. */
/* Julia's small objects share the collector's pages, and so are no blocks. Its own pointers are
 * followed instead, and each block that they reach gets a root with the types on the way. */
#include "base/format.h"
#include "heap/graph.h"
#include "heap/runtimes/julia_heap.h"
#include "symbols/module.h"

#include <string.h>

#define LOCAL_VARIABLE "a local variable of running Julia code"

#define LIBRARY "libjulia.so."

/* Past this many objects, the rest keep the holders that C would see.
 */
enum { MOST_OBJECTS = 1 << 22 };
/* How many of an object's words are searched for pointers to C's memory. */
enum { MOST_PLAIN_WORDS = 64 };

typedef struct {
    uint64_t object;
    const TypePath *path; /* of its holder */
} Visit;

typedef struct {
    Graph *graph;
    JuliaHeap *heap;
    GHashTable *seen;
    bool *is_claimed; /* for each host block */
    GArray *modules;  /* addresses, in the order in which they were met */
    GArray *queue;    /* Visit */
    RootEdge root;
} Walk;

static const char *version_in(const char *path) {
    return g_str_has_prefix(base_name(path), LIBRARY) ? base_name(path) + strlen(LIBRARY) : NULL;
}

/* `must_start` is for a word that may be a mere number. */
static void claim(Walk *walk, uint64_t address, const TypePath *path, bool must_start) {
    Graph *graph = walk->graph;
    uint32_t index = address < graph->low ? NO_BLOCK : graph_host_block(graph, address);
    const Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
    if (!block || walk->is_claimed[index] ||
        ((must_start || block->domain == DOMAIN_MMAP) && block->start != address))
        return;
    walk->is_claimed[index] = true;
    walk->root.edge = index << EDGE_SHIFT;
    walk->root.through = path;
    g_array_append_val(graph->roots, walk->root);
}

static void reach(Walk *walk, uint64_t object, const TypePath *holder) {
    if (object && g_hash_table_size(walk->seen) < MOST_OBJECTS &&
        g_hash_table_add(walk->seen, GSIZE_TO_POINTER(object)))
        APPEND(Visit, walk->queue, object, holder);
}

static void reach_fields(Walk *walk, uint64_t start, const GArray *places, const TypePath *holder) {
    for (guint i = 0; i < places->len; i++)
        reach(walk, julia_word(walk->heap, start, AT(uint32_t, places, i)), holder);
}

static void visit_elements(Walk *walk, JuliaElements elements, const TypePath *path) {
    claim(walk, elements.start, path, false);
    for (uint64_t i = 0; elements.pointers && i < MIN(elements.count, MOST_OBJECTS); i++)
        reach_fields(walk, elements.start + i * elements.size, elements.pointers, path);
}

static void visit(Walk *walk, Visit at) {
    const JuliaType *type = julia_type_of(walk->heap, at.object);
    if (!type || type->kind == JULIA_CODE) return;
    if (type->kind == JULIA_MODULE) {
        g_array_append_val(walk->modules, at.object);
        return;
    }
    bool is_storage = type->kind == JULIA_MEMORY && at.path;
    const TypePath *path = is_storage ? at.path : graph_type_path(walk->graph, at.path, type->name);
    claim(walk, at.object, path, false); /* a large object is a block */
    if (type->kind != JULIA_PLAIN) {
        visit_elements(walk, julia_elements(walk->heap, at.object, type), path);
        return;
    }
    reach_fields(walk, at.object, type->pointers, path);
    for (int64_t i = 0; i < MIN(type->size / 8, MOST_PLAIN_WORDS); i++)
        claim(walk, julia_word(walk->heap, at.object, i), path, true);
}

/* Breadth first, so that each block gets a shortest path. */
static void visit_all(Walk *walk) {
    for (guint i = 0; i < walk->queue->len; i++) visit(walk, AT(Visit, walk->queue, i));
    g_array_set_size(walk->queue, 0);
}

static void walk_module(Walk *walk, uint64_t module) {
    g_autoptr(GArray) globals = julia_globals(walk->heap, module);
    FOR_EACH_VALUE (JuliaGlobal, global, globals) {
        walk->root = (RootEdge){ROOT_RUNTIME_VARIABLE, .name = global->name, .is_variable = true};
        reach(walk, global->value, NULL);
        visit_all(walk);
    }
}

static void walk_stacks(Walk *walk) {
    walk->root = (RootEdge){ROOT_RUNTIME_VARIABLE, .name = LOCAL_VARIABLE};
    FOR_EACH_VALUE (uint64_t, word, walk->graph->on_stacks) reach(walk, *word, NULL);
    visit_all(walk);
}

static uint64_t address_of(const Graph *graph, const Area *library, const char *variable) {
    uint64_t offset = module_variable_offset(graph_module(graph, library->path), variable);
    return offset ? library->start + offset : 0;
}

static void add_roots(Graph *graph) {
    const Area *library = NULL;
    FOR_EACH_VALUE (Area, area, graph->space.areas)
        if (!library && !area->offset && version_in(area->path)) library = area;
    const JuliaRelease *release = library ? julia_release(version_in(library->path)) : NULL;
    if (!release) return;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_claimed = g_new0(bool, graph->host_count + 1);
    g_autoptr(GArray) modules = ARRAY_OF(uint64_t);
    g_autoptr(GArray) queue = ARRAY_OF(Visit);
    Walk walk = {graph,
                 julia_heap_new(pages_new(&graph->space.memory), release,
                                address_of(graph, library, "jl_small_typeof")),
                 seen,
                 is_claimed,
                 modules,
                 queue};
    /* Main comes first, and leads to Base and to every package. */
    reach(&walk, julia_word(walk.heap, address_of(graph, library, "jl_main_module"), 0), NULL);
    visit_all(&walk);
    for (guint i = 0; i < modules->len; i++) walk_module(&walk, AT(uint64_t, modules, i));
    walk_stacks(&walk);
    julia_heap_free(walk.heap);
}

static const char *limit_in(const char *path) {
    const char *version = version_in(path);
    return version && !julia_release(version)
               ? "seep does not know this release of Julia, so holders are those of its C code."
               : NULL;
}

const Runtime julia_runtime = {
    .local_variable = LOCAL_VARIABLE,
    .add_roots = add_roots,
    .limit_in = limit_in,
};
