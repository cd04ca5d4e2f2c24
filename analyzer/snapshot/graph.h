/* The pointer graph of a stopped process: its live blocks, its roots, and what points to what. */
#pragma once

#include "replay/ledger.h"
#include "snapshot/memory.h"

#define NO_BLOCK UINT32_MAX

typedef struct {
    uint64_t start, size;
    const char *type;    /* of a Python object, or NULL */
    uint32_t site;       /* 0 for a block inherited through fork */
    uint32_t first_edge; /* until graph_link, an index into `pointers` */
    uint8_t domain, call;
    uint8_t object_offset; /* where a Python object begins, after the collector's header */
    uint8_t maker;         /* the MODULE_ flags of the code that allocated it */
    uint8_t head_words;    /* the size of that object's PyObject */
    bool on_gpu;
    bool is_handle; /* `start` names a GPU object, and is not where its bytes are */
    bool is_dead;   /* a Python object on a free list, whose pointers are stale */
} Block;

/* A block's index, shifted left, and flags for a pointer that is not to its start, or that is
 * unlikely to own it, such as the end of a vector in the block before. */
typedef uint32_t Edge;
enum { EDGE_INSIDE = 1, EDGE_UNLIKELY = 2, EDGE_SHIFT = 2 };

static inline uint32_t edge_block(Edge edge) { return edge >> EDGE_SHIFT; }

/* In order of how well they explain a leak. */
typedef enum {
    ROOT_PYTHON_MODULE,
    ROOT_GLOBAL,
    ROOT_THREAD_LOCAL,
    ROOT_STACK,
    ROOT_MAPPING,
    ROOT_REGISTERS,
    ROOT_LOADER,
    ROOT_FREE_LIST
} RootKind;

typedef struct {
    RootKind kind;
    const char *module; /* the path, for a global or a thread-local */
    uint64_t offset;    /* the address in that module's file, or the offset in its TLS */
    Edge edge;
    const char *name; /* of a Python variable */
} RootEdge;

/* The host blocks [first, end) start within one aligned stretch of addresses. */
typedef struct {
    uint64_t number;
    uint32_t first, end;
} Granule;

typedef struct {
    int pid;
    GArray *blocks; /* Block: host memory by address, then the other domains by address */
    guint host_count;
    GArray *pointers; /* the words that may be pointers, grouped by block */
    GArray *edges;    /* Edge, grouped by block */
    GArray *roots;    /* RootEdge */
    GArray *areas;
    Window window;
    const char *interpreter; /* the path of the module that holds Python, or NULL */
    uint64_t low, high;      /* no block is outside */
    uint64_t *starts;        /* the blocks' addresses again, packed for searching */
    Granule *granules;       /* a hash table by number */
    size_t granule_mask;
    uint32_t recent; /* the last block found: the next is often the same, or near */
} Graph;

/* `ledgers` holds the process's own, then those of its ancestors as they were at each fork. */
Graph *graph_new(int pid, const GPtrArray *ledgers);
void graph_free(Graph *graph);

/* Reads every block in host memory. */
void graph_scan_blocks(Graph *graph);
/* Turns what was read into edges. The process need not be stopped for this. */
void graph_link(Graph *graph);

/* The host block that holds `address`, or NO_BLOCK. */
uint32_t graph_host_block(Graph *graph, uint64_t address);

typedef struct {
    const uint64_t *values;
    size_t count;
} Words;

/* Adds an edge from a root for each block that one of the words points into. */
void graph_add_root(Graph *graph, RootEdge root, Words words, size_t at);

static inline guint graph_edges_end(const Graph *graph, guint block) {
    return block + 1 < graph->blocks->len ? AT(Block, graph->blocks, block + 1).first_edge
                                          : graph->edges->len;
}
