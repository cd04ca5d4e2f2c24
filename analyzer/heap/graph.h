/* The pointer graph of a stopped process: its live blocks, its roots, and what points to what. */
#pragma once

#include "heap/runtime.h"
#include "heap/slots.h"
#include "process/memory.h"
#include "replay/ledger.h"

#define NO_BLOCK UINT32_MAX

/* An object is a block that a runtime manages, and whose type is known. */
typedef struct {
    uint64_t start, size;
    uint32_t site;       /* 0 for a block inherited through fork, or an old one */
    uint32_t first_edge; /* until edges_link, an index into `pointers` */
    uint8_t domain, call;
    uint8_t maker; /* the MODULE_ flags of the code that allocated it */
    bool on_gpu : 1;
    bool is_old : 1;               /* from before an attach; its size is rounded up */
    bool is_handle : 1;            /* `start` names a GPU object, and is not where its bytes are */
    bool newcomer_points_here : 1; /* see newcomers.h */

    /* The rest is for a runtime's read_objects to fill in. */
    bool in_object_heap : 1;   /* from its allocator of objects: one, or the storage of one */
    bool made_by_runtime : 1;  /* its own code allocated it, and no extension's */
    bool is_runtime_state : 1; /* what the runtime has one of, where that is no static data */
    bool holds_frames : 1;     /* the objects that it points to are variables of running code */
    bool is_frame : 1;         /* an object that stands for running code */
    bool is_dead : 1;          /* an object on a free list, whose pointers are stale */
    bool is_spare : 1;     /* such an object on one of the runtime's own lists, which have limits */
    uint8_t runtime;       /* an index into the graph's `runtimes` */
    uint8_t object_offset; /* where an object begins, after the collector's header */
    const char *type;      /* of an object, or NULL */
} Block;

/* A block's index, shifted left, and flags for a pointer that is not to its start, or that is
 * unlikely to own it, such as the end of a vector in the block before. */
typedef uint32_t Edge;
enum { EDGE_INSIDE = 1, EDGE_UNLIKELY = 2, EDGE_SHIFT = 2 };

static inline uint32_t edge_block(Edge edge) { return edge >> EDGE_SHIFT; }

/* In order of how well they explain a leak. */
typedef enum {
    ROOT_RUNTIME_VARIABLE,
    ROOT_RUNTIME_LOCAL,
    ROOT_GLOBAL,
    ROOT_THREAD_LOCAL,
    ROOT_STACK,
    ROOT_OLD_MEMORY,
    ROOT_MAPPING,
    ROOT_REGISTERS,
    ROOT_LOADER,
    ROOT_FREE_LIST
} RootKind;

/* The objects between a root and a block, where they are no blocks themselves. Innermost first. */
typedef struct TypePath {
    const struct TypePath *holder; /* NULL at the root */
    const char *type;
} TypePath;

typedef struct {
    RootKind kind;
    const char *module; /* the path, for a global or a thread-local */
    uint64_t offset;    /* the address in that module's file, or the offset in its TLS */
    Edge edge;
    const char *name; /* of a root that a runtime gives */
    bool is_variable; /* that name is one variable's */
    const TypePath *through;
    const char *via; /* of a local variable: its name, as a slot's */
} RootEdge;

/* The host blocks [first, end) start or end within one aligned stretch of addresses. */
typedef struct {
    uint64_t number;
    uint32_t first, end;
} Granule;

struct Graph {
    int pid;
    const Image *image;
    const GArray *accounts;         /* its ledger's */
    const Runtime *const *runtimes; /* ends with NULL */
    GArray *blocks; /* Block: host memory by address, then the other domains by address */
    guint host_count;
    GArray *pointers; /* the words that may be pointers, grouped by block */
    GArray *edges;    /* Edge, grouped by block */
    /* These are NULL unless a runtime knows slots. */
    Contents *contents;
    GHashTable *slots;
    GArray *edge_slots; /* uint16_t: the slot of each edge */
    bool collects;      /* the runtime's collector of cycles is on */

    GArray *roots;     /* RootEdge */
    GArray *on_stacks; /* the words on threads' stacks that point into host blocks */
    GHashTable *type_paths;
    GArray *areas;
    GArray *old_ranges; /* TraceRange: memory from before an attach, where no blocks were found */
    Memory memory;
    Window window;
    GPtrArray *runtime_files; /* the paths of the modules that hold a runtime */
    uint64_t low, high;       /* no block is outside */
    uint64_t *starts;         /* the blocks' addresses again, packed for searching */
    Granule *granules;        /* a hash table by number */
    size_t granule_mask;
    GArray *large, *large_starts; /* the blocks that cover a whole granule, and their addresses */
};

/* `ledgers` holds the process's own, then those of its ancestors as they were at each fork. */
Graph *graph_new(int pid, const GPtrArray *ledgers, const Runtime *const *runtimes);
void graph_free(Graph *graph);

/* The file that the process knows as `path`, or NULL. */
struct Module *graph_module(const Graph *graph, const char *path);

/* The host block that holds `address`, or NO_BLOCK. */
uint32_t graph_host_block(const Graph *graph, uint64_t address);
/* The last block of another domain that starts at or before `address`, or NO_BLOCK. */
uint32_t graph_other_block(const Graph *graph, uint64_t address);

/* It may be a part of a block, or free memory, so it is never lost. See old_pieces.c. */
static inline bool block_is_guessed(const Block *block) {
    return block->is_old && block->call == CALL_OTHER;
}

static inline bool block_holds(const Block *block, uint64_t address) {
    return address - block->start < (block->is_handle ? 1 : MAX(block->size, 1));
}

/* `holder` with one more object. A type that it has already closes a list or a tree, and adds
 * nothing. `type` is interned, and the graph owns the result. */
const TypePath *graph_type_path(Graph *graph, const TypePath *holder, const char *type);

static inline guint graph_edges_end(const Graph *graph, guint block) {
    return block + 1 < graph->blocks->len ? AT(Block, graph->blocks, block + 1).first_edge
                                          : graph->edges->len;
}

/* Loops over the indexes of the edges from a block. */
#define FOR_EACH_EDGE(graph, block, at)                           \
    for (guint at = AT(Block, (graph)->blocks, block).first_edge; \
         (at) < graph_edges_end(graph, block); (at)++)

static inline const Slots *graph_slots(const Graph *graph, guint block) {
    return graph->contents ? graph->contents[block].slots : NULL;
}

static inline bool graph_is_storage(const Graph *graph, guint block) {
    return graph->contents && graph->contents[block].is_storage;
}

/* The name of the slot that the edge at `index` starts from; NULL unless it is a counted reference.
 */
static inline const char *graph_edge_name(const Graph *graph, guint holder, guint index) {
    const Slots *slots = graph_slots(graph, holder);
    Edge edge = AT(Edge, graph->edges, index);
    if (!slots || (edge & EDGE_INSIDE && AT(Block, graph->blocks, edge_block(edge)).type))
        return NULL;
    return slots->names[AT(uint16_t, graph->edge_slots, index)];
}
