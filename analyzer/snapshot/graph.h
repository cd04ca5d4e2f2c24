/* The pointer graph of a stopped process: its live blocks, its roots, and what points to what. */
#pragma once

#include "replay/ledger.h"
#include "snapshot/memory.h"
#include "snapshot/runtime.h"

#define NO_BLOCK UINT32_MAX

/* An object is a block that a runtime manages, and whose type is known. */
typedef struct {
    uint64_t start, size;
    uint32_t site;       /* 0 for a block inherited through fork */
    uint32_t first_edge; /* until graph_link, an index into `pointers` */
    uint8_t domain, call;
    uint8_t maker; /* the MODULE_ flags of the code that allocated it */
    bool on_gpu : 1;
    bool is_handle : 1; /* `start` names a GPU object, and is not where its bytes are */

    /* The rest is for a runtime's identify_blocks to fill in. */
    bool in_object_heap : 1;  /* from its allocator of objects: one, or the storage of one */
    bool made_by_runtime : 1; /* its own code allocated it, and no extension's */
    bool holds_frames : 1;    /* the objects that it points to are variables of running code */
    bool is_frame : 1;        /* an object that stands for running code */
    bool is_weak : 1;         /* an object that does not keep its target alive */
    bool is_dead : 1;         /* an object on a free list, whose pointers are stale */
    uint8_t runtime;          /* an index into the graph's `runtimes` */
    uint8_t object_offset;    /* where an object begins, after the collector's header */
    uint8_t head_words;       /* the size of what all objects begin with */
    const char *type;         /* of an object, or NULL */
} Block;

/* A block's index, shifted left, and flags for a pointer that is not to its start, or that is
 * unlikely to own it, such as the end of a vector in the block before. */
typedef uint32_t Edge;
enum { EDGE_INSIDE = 1, EDGE_UNLIKELY = 2, EDGE_SHIFT = 2 };

static inline uint32_t edge_block(Edge edge) { return edge >> EDGE_SHIFT; }

/* In order of how well they explain a leak. */
typedef enum {
    ROOT_RUNTIME_VARIABLE,
    ROOT_GLOBAL,
    ROOT_THREAD_LOCAL,
    ROOT_STACK,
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
} RootEdge;

/* The host blocks [first, end) start within one aligned stretch of addresses. */
typedef struct {
    uint64_t number;
    uint32_t first, end;
} Granule;

struct Graph {
    int pid;
    const Runtime *const *runtimes; /* ends with NULL */
    GArray *blocks; /* Block: host memory by address, then the other domains by address */
    guint host_count;
    GArray *pointers;  /* the words that may be pointers, grouped by block */
    GArray *edges;     /* Edge, grouped by block */
    GArray *roots;     /* RootEdge */
    GArray *on_stacks; /* the words on threads' stacks that point into host blocks */
    GHashTable *type_paths;
    GArray *areas;
    Window window;
    GPtrArray *runtime_files; /* the paths of the modules that hold a runtime */
    uint64_t low, high;       /* no block is outside */
    uint64_t *starts;         /* the blocks' addresses again, packed for searching */
    Granule *granules;        /* a hash table by number */
    size_t granule_mask;
    uint32_t recent; /* the last block found: the next is often the same, or near */
};

/* `ledgers` holds the process's own, then those of its ancestors as they were at each fork. */
Graph *graph_new(int pid, const GPtrArray *ledgers, const Runtime *const *runtimes);
void graph_free(Graph *graph);

/* Reads every block in host memory. */
void graph_scan_blocks(Graph *graph);
/* Turns what was read into edges. The process need not be stopped for this. */
void graph_link(Graph *graph);

/* For a pass over the host blocks in order: points `words` at up to `size` bytes from the start of
 * one, and returns how many words that is. 0 if it cannot be read. */
size_t graph_block_head(Graph *graph, guint index, uint64_t size, const uint64_t **words);

/* The host block that holds `address`, or NO_BLOCK. */
uint32_t graph_host_block(Graph *graph, uint64_t address);

typedef struct {
    const uint64_t *values;
    size_t count;
} Words;

/* Adds an edge from a root for each block that one of the words points into. */
void graph_add_root(Graph *graph, RootEdge root, Words words, size_t at);

/* `holder` with one more object. A type that it has already closes a list or a tree, and adds
 * nothing. `type` is interned, and the graph owns the result. */
const TypePath *graph_type_path(Graph *graph, const TypePath *holder, const char *type);

static inline guint graph_edges_end(const Graph *graph, guint block) {
    return block + 1 < graph->blocks->len ? AT(Block, graph->blocks, block + 1).first_edge
                                          : graph->edges->len;
}
