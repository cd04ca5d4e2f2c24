/* The pointer graph of an address space: its live blocks, its roots, and what points to what. */
#pragma once

#include "heap/runtime.h"
#include "heap/slots.h"
#include "process/space.h"
#include "replay/ledger.h"
#include "symbols/variables.h"
#include "trace/snapshots.h"

#define NO_BLOCK UINT32_MAX

/* An object is a block that a runtime manages, and whose type is known. There may be a hundred
 * million of these, so each bit counts. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t start, size : 40;
    uint32_t site : 24;  /* 0 for a block that the trace lacks */
    uint32_t first_edge; /* until edges_link, an index into `pointers` */
    uint8_t domain, call : 5;
    bool on_gpu : 1;
    bool is_walked : 1;  /* an allocator's records gave it, so its size is rounded up */
    bool is_handle : 1;  /* `start` names a GPU object, and is not where its bytes are */
    bool is_passing : 1; /* see passing.h */
    uint8_t maker : 5;   /* the MODULE_ flags of the code that allocated it */

    /* The rest is for a runtime's read_objects to fill in. */
    bool in_object_heap : 1;   /* from its allocator of objects: one, or the storage of one */
    bool made_by_runtime : 1;  /* its own code allocated it, and no extension's */
    uint8_t object_offset;     /* where an object begins, after the collector's header */
    bool is_runtime_state : 1; /* what the runtime has one of, where that is no static data */
    bool holds_frames : 1;     /* the objects that it points to are variables of running code */
    bool is_frame : 1;         /* an object that stands for running code */
    bool is_dead : 1;          /* an object on a free list, whose pointers are stale */
    bool is_spare : 1;   /* such an object on one of the runtime's own lists, which have limits */
    uint8_t runtime : 3; /* an index into the graph's `runtimes` */
    GQuark type : 24;    /* the name of an object's, or 0 */
} Block;

_Static_assert(sizeof(Block) == 28 && CALL_COUNT <= 1 << 5, "a Block's fields must fit their bits");

static inline bool block_is_host(const Block *block) { return block->domain <= DOMAIN_MMAP; }

/* Interned; NULL unless it is an object. */
static inline const char *block_type(const Block *block) {
    return block->type ? g_quark_to_string(block->type) : NULL;
}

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
    ROOT_UNKNOWN_MEMORY,
    ROOT_MAPPING,
    ROOT_REGISTERS,
    ROOT_LOADER,
    ROOT_FREE_LIST,
    ROOT_UNSURE /* it names no holder, but what it leads to is not lost */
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

/* A root's word that may point to a block which has not been listed yet. */
typedef struct {
    RootEdge root;
    uint64_t value;
} LooseRoot;

/* The host blocks [first, end) start or end within one aligned stretch of addresses. */
typedef struct {
    uint64_t number;
    uint32_t first, end;
} Granule;

struct Graph {
    Space space;
    const Image *image;
    const GArray *accounts;         /* its ledger's */
    const Runtime *const *runtimes; /* ends with NULL */
    /* Block: host memory, then the other domains, then those that came late (passing.h). Each part
     * is in order of address. */
    GArray *blocks;
    guint host_count, listed_count; /* where the first two parts end */
    bool is_walked;                 /* the trace lacks some */
    bool has_no_trace;              /* so it lacks all */
    struct Labels *labels;          /* labels.h; or NULL */
    bool has_moving_block; /* a realloc was under way, so its pointers may be at neither address */
    GArray *missing;       /* the indexes of those whose memory is not there */
    uint64_t unread;       /* bytes that may have pointers, and could not be read */
    GArray *pointers;      /* the words that may be pointers, grouped by block */
    GArray *edges;         /* Edge, grouped by block */
    /* These are NULL unless a runtime knows slots. */
    GArray *contents; /* Contents */
    GHashTable *slots;
    GArray *edge_slots; /* uint16_t: the slot of each edge */
    bool collects;      /* the runtime's collector of cycles is on */

    const GArray *copied; /* TraceRange, in order: the inherited pages that are copies; or NULL */

    GArray *roots;       /* RootEdge */
    GArray *loose_roots; /* LooseRoot */
    GArray *on_stacks;   /* the words on threads' stacks that point into host blocks */
    GHashTable *type_paths;
    GArray *unknown_ranges; /* TraceRange: walked memory in which no blocks were found */
    Window window;
    GPtrArray *runtime_files; /* the paths of the modules that hold a runtime */
    uint64_t low, high;       /* no block is outside */
    Granule *granules;        /* a hash table by number */
    size_t granule_mask;
    GArray *large; /* the indexes of the blocks that cover a whole granule */
};

/* Takes over `space`, and the live blocks of `ledger`. */
Graph *graph_new(Space space, Ledger *ledger, const Runtime *const *runtimes);
/* The same for a process that was not recorded. `blank` is all 0, and gets what the runtimes find.
 * `limit` gets a sentence if one of them cannot be read. */
Graph *graph_without_trace(Space space, Image *blank, const Runtime *const *runtimes,
                           const char **limit);
void graph_free(Graph *graph);

/* The TraceRanges of the shim's own tables. */
GArray *graph_own_memory(Graph *graph);

/* The file that the process knows as `path`, or NULL. */
struct Module *graph_module(const Graph *graph, const char *path);

/* The variable at `address`, which is in `area` of a file. */
Variable graph_variable(const Graph *graph, const Area *area, uint64_t address);

/* The host block that holds `address`, or NO_BLOCK. */
uint32_t graph_host_block(const Graph *graph, uint64_t address);
/* The last block of another domain that starts at or before `address`, or NO_BLOCK. */
uint32_t graph_other_block(const Graph *graph, uint64_t address);
/* The same among those that came late. */
uint32_t graph_late_block(const Graph *graph, uint64_t address);

/* It may be a part of a block, or free memory, so it is never lost. See pieces.c. */
static inline bool block_is_guessed(const Block *block) {
    return block->is_walked && block->call == CALL_OTHER;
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

static inline Contents *graph_contents(const Graph *graph, guint block) {
    return &AT(Contents, graph->contents, block);
}

/* The references of an object that only the collector frees. */
#define UNCOUNTED UINT32_MAX

static inline uint32_t graph_references(const Graph *graph, guint block) {
    return graph->contents && AT(Block, graph->blocks, block).type
               ? graph_contents(graph, block)->references
               : 0;
}

static inline const Slots *graph_slots(const Graph *graph, guint block) {
    return graph->contents ? graph_contents(graph, block)->slots : NULL;
}

static inline bool graph_is_storage(const Graph *graph, guint block) {
    return graph->contents && graph_contents(graph, block)->is_storage;
}

static inline Bound graph_bound(const Graph *graph, guint block) {
    return graph->contents ? graph_contents(graph, block)->bound : BOUND_NONE;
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
