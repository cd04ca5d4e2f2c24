#include "heap/labels.h"

#include "base/format.h"
#include "symbols/module.h"

#include <libiberty/demangle.h>
#include <string.h>

/* Members are noted only for so many blocks, which are the nearest to the variables. */
enum { MOST_VIAS = 1 << 16 };
/* Up to these sizes, each size has a label: for a block that points to others, and for one that
 * does not. Each label of the first kind multiplies the paths. */
enum { LARGEST_HOLDER = 128, LARGEST_LEAF = 4096, SIZE_STEP = 8 };
enum { LONGEST_CLASS = 256 };

typedef struct Labels {
    GQuark *names;     /* for each block */
    uint32_t *holders; /* the same: the block whose debug type leads to it, plus one; or 0 */
    GHashTable *vias;  /* by block: the members that do */
    const char *sizes[LARGEST_LEAF / SIZE_STEP + 1], *doublings[64];
} Labels;

typedef struct {
    uint32_t block;
    const Shape *shape;
} Typed;

typedef struct {
    Graph *graph;
    Pages *pages;
    GHashTable *classes; /* GQuark, by the address of a vtable */
    bool *is_typed;      /* for each block */
    GArray *queue;       /* Typed */
} Search;

void labels_free(Labels *labels) {
    g_free(labels->names);
    g_free(labels->holders);
    g_hash_table_unref(labels->vias);
    g_free(labels);
}

/* ---- Vtables ---- */

static const Area *in_a_file(const Graph *graph, uint64_t address) {
    const Area *area = memory_area_at(graph->space.areas, address);
    return area && *area->path == '/' && !area->is_shared ? area : NULL;
}

/* Before a vtable is the address of a record, whose second word leads to the class's mangled name.
 * So a stripped file has it too. Only constants are read, so no data can pass for a name. */
static char *class_by_record(const Search *search, uint64_t vtable) {
    uint64_t record = pages_word(search->pages, vtable - 8),
             at = in_a_file(search->graph, record) ? pages_word(search->pages, record + 8) : 0;
    const Area *area = in_a_file(search->graph, at);
    if (!area || area->writable || pages_word(search->pages, vtable - 16)) return NULL;
    char name[LONGEST_CLASS] = "";
    at += pages_number(search->pages, at, 1) == '*'; /* it is local to its file */
    for (size_t i = 0; i + 1 < sizeof name; i++)
        if (!(name[i] = (char)pages_number(search->pages, at + i, 1))) break;
    return strlen(name) > 1 ? cplus_demangle(text("_ZTS%s", name), DMGL_ANSI | DMGL_AUTO) : NULL;
}

static GQuark class_at(const Search *search, uint64_t vtable, const Area *area) {
    TEXT_SCOPE;
    g_autofree char *recorded = class_by_record(search, vtable);
    const char *name = recorded ?: graph_variable(search->graph, area, vtable).name,
               *start = name ? strstr(name, " for ") : NULL;
    bool is_class = start && (recorded || g_str_has_prefix(name, "vtable for "));
    return is_class ? g_quark_from_static_string(intern_text(start + strlen(" for "), -1)) : 0;
}

static void label_by_vtables(Search *search) {
    Graph *graph = search->graph;
    for (guint i = 0; i < graph->host_count; i++) {
        const Block *block = &AT(Block, graph->blocks, i);
        if (block->type || block->size < 8 || block->in_object_heap) continue;
        uint64_t first = pages_word(search->pages, block->start);
        void *class = NULL;
        if (!first || first % 8) continue;
        if (!g_hash_table_lookup_extended(search->classes, GSIZE_TO_POINTER(first), NULL, &class)) {
            const Area *area = in_a_file(graph, first);
            if (!area) continue;
            class = GUINT_TO_POINTER(class_at(search, first, area));
            g_hash_table_insert(search->classes, GSIZE_TO_POINTER(first), class);
        }
        graph->labels->names[i] = GPOINTER_TO_UINT(class);
    }
}

/* ---- Debug types ---- */

static void follow(Search *search, uint32_t holder, uint32_t block, const Link *link) {
    Labels *labels = search->graph->labels;
    if (!link || !link->name || search->is_typed[block] ||
        AT(Block, search->graph->blocks, block).type)
        return;
    search->is_typed[block] = true;
    if (!labels->names[block]) labels->names[block] = g_quark_from_static_string(link->name);
    labels->holders[block] = holder + 1;
    if (*link->via && g_hash_table_size(labels->vias) < MOST_VIAS)
        g_hash_table_insert(labels->vias, GUINT_TO_POINTER(block), (char *)link->via);
    if (link->target) APPEND(Typed, search->queue, block, link->target);
}

static void follow_pointers(Search *search, Typed typed) {
    const Graph *graph = search->graph;
    const Block *block = &AT(Block, graph->blocks, typed.block);
    if (block->first_edge == graph_edges_end(graph, typed.block)) return;
    for (uint64_t offset = 0; offset + 8 <= block->size; offset += 8) {
        uint64_t value = pages_word(search->pages, block->start + offset);
        uint32_t target = value < graph->low ? NO_BLOCK : graph_host_block(graph, value);
        if (target != NO_BLOCK && !search->is_typed[target] &&
            AT(Block, graph->blocks, target).start == value)
            follow(search, typed.block, target, shape_link(typed.shape, offset, block->size));
    }
}

/* Without symbols, neighbouring words that point to blocks of one size are one container's. */
static bool continues(const Graph *graph, const RootEdge *before, uint64_t before_offset,
                      const RootEdge *root) {
    return before && before->module == root->module && root->offset - before_offset <= 8 &&
           AT(Block, graph->blocks, edge_block(before->edge)).size ==
               AT(Block, graph->blocks, edge_block(root->edge)).size;
}

static void label_by_variables(Search *search) {
    Graph *graph = search->graph;
    const RootEdge *before = NULL;
    uint64_t before_offset = 0;
    FOR_EACH_VALUE (RootEdge, root, graph->roots) {
        if (root->kind != ROOT_GLOBAL || edge_block(root->edge) >= graph->host_count) continue;
        Module *module = graph_module(graph, root->module);
        uint64_t offset = root->offset;
        if (!module_variable(module, offset, false).name) {
            if (continues(graph, before, before_offset, root)) root->offset = before->offset;
            before = root, before_offset = offset;
            continue;
        }
        const Link *link = module_link(module, offset);
        if (link) root->via = link->via;
        if (!(root->edge & EDGE_INSIDE)) follow(search, NO_BLOCK, edge_block(root->edge), link);
    }
}

static int by_block(const void *a, const void *b) {
    return COMPARE(((const Typed *)a)->block, ((const Typed *)b)->block);
}

void labels_find(Graph *graph) {
    graph->labels = g_new0(Labels, 1);
    graph->labels->names = g_new0(GQuark, graph->blocks->len + 1);
    graph->labels->vias = g_hash_table_new(NULL, NULL);
    graph->labels->holders = g_new0(uint32_t, graph->blocks->len + 1);
    g_autofree Pages *pages = pages_new(&graph->space.memory);
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    g_autofree bool *is_typed = g_new0(bool, graph->host_count + 1);
    Search search = {graph, pages, classes, is_typed, ARRAY_OF(Typed)};
    label_by_vtables(&search);
    label_by_variables(&search);
    /* Level by level, and each in order of address, so that a page is read once for each. */
    while (search.queue->len) {
        g_autoptr(GArray) level = search.queue;
        search.queue = ARRAY_OF(Typed);
        g_array_sort(level, by_block);
        FOR_EACH_VALUE (Typed, typed, level) follow_pointers(&search, *typed);
    }
    g_array_unref(search.queue);
}

/* ---- Asking ---- */

const char *label_of(const Graph *graph, uint32_t block, bool may_be_size) {
    Labels *labels = graph->labels;
    if (labels->names[block] || !may_be_size) return g_quark_to_string(labels->names[block]);
    const Block *own = &AT(Block, graph->blocks, block);
    uint64_t size = own->size;
    bool is_leaf = own->first_edge == graph_edges_end(graph, block);
    if (!is_leaf && size > LARGEST_HOLDER)
        return g_intern_static_string("larger block with pointers");
    bool is_exact = size <= LARGEST_LEAF;
    const char **name =
        is_exact ? &labels->sizes[size / SIZE_STEP] : &labels->doublings[g_bit_storage(size - 1)];
    if (!*name)
        *name = g_intern_string(
            is_exact ? text("%s-byte block", format_count((double)size))
                     : text("block of up to %s",
                            format_bytes((double)(UINT64_C(1) << g_bit_storage(size - 1)))));
    return *name;
}

bool label_is_from(const Graph *graph, uint32_t holder, uint32_t block) {
    return graph->labels->holders[block] == holder + 1;
}

const char *label_via(const Graph *graph, uint32_t holder, uint32_t block) {
    return label_is_from(graph, holder, block)
               ? g_hash_table_lookup(graph->labels->vias, GUINT_TO_POINTER(block))
               : NULL;
}
