/* What a snapshot asks of a language's runtime. The runtimes themselves are in runtimes/. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

typedef struct Graph Graph;
typedef struct HeapWalk HeapWalk;

/* A runtime's file defines `const Runtime NAME_runtime`, and leaves out what it has no use for. Its
 * functions run for every process, so they first look for their runtime in `graph->space.areas`. */
typedef struct {
    /* Leave these two 0, unless the shim knows the runtime (trace_format.h). */
    unsigned module_flag;        /* the MODULE_ flag of the file that holds the runtime */
    enum trace_call object_call; /* how the trace shows its allocator of objects */
    /* The names of two roots: what its running code holds, and what it keeps for reuse. */
    const char *local_variable, *free_lists;

    /* Where there is no trace: fills in what the shim would have said of the runtime, and adds its
     * file to `runtime_files`. Returns why its objects cannot be read, or NULL. */
    const char *(*find)(Graph *graph, TraceHeader *header);
    /* Where the trace lacks blocks: adds those of its own allocator, as an Allocator does. */
    void (*walk)(HeapWalk *walk, const TraceHeader *header);

    /* Runs before the blocks are scanned. It may give each Block a `type`, and name its slots in
     * `graph->contents` (slots.h). `number` is for a Block's `runtime`. */
    void (*read_objects)(Graph *graph, uint8_t number);
    /* Runs after the threads' stacks are scanned. For each variable of the program's, it appends a
     * RootEdge (graph.h) to `graph->roots`: ROOT_RUNTIME_VARIABLE, with `edge`, `name` and
     * `is_variable`. */
    void (*add_roots)(Graph *graph);

    /* Why a module's release of the runtime cannot be read, as a sentence; or NULL. */
    const char *(*limit_in)(const char *module_path);

    /* Whether dead objects of this type are reused, so that their site may be an earlier one's. */
    bool (*reuses)(const char *type);
} Runtime;
