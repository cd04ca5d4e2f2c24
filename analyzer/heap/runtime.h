/* What a snapshot asks of a language's runtime. The runtimes themselves are in runtimes/. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

typedef struct Graph Graph;

/* A runtime's file defines `const Runtime NAME_runtime`, and leaves out what it has no use for. */
typedef struct {
    unsigned module_flag;        /* the MODULE_ flag of the file that holds the runtime */
    enum trace_call object_call; /* how the trace shows its allocator of objects */
    /* The names of two roots: what its running code holds, and what it keeps for reuse. */
    const char *local_variable, *free_lists;

    /* After an attach: if a page of its allocator's starts at `address`, adds the blocks in it
     * (old_heap.h), and returns its size; else 0. */
    uint64_t (*walk_page)(Graph *graph, uint64_t address, uint64_t end);

    /* Both run while the process is stopped, and may add the program's variables as roots. The
     * first runs before the blocks are scanned, and fills in what a Block and its Contents say of a
     * runtime. `number` is for a Block's `runtime`. The second runs after the stacks are. */
    void (*read_objects)(Graph *graph, uint8_t number);
    void (*add_roots)(Graph *graph);

    /* Why a module's release of the runtime cannot be read, as a sentence; or NULL. */
    const char *(*limit_in)(const char *module_path);

    /* Whether dead objects of this type are reused, so that their site may be an earlier one's. */
    bool (*reuses)(const char *type);
} Runtime;
