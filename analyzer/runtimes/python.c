#include "runtimes/python.h"

#include "runtimes/python_globals.h"
#include "runtimes/python_types.h"
#include "runtimes/runtimes.h"

/* The interpreter keeps its frames in mappings of at most this size. Its arenas are larger. */
enum { MOST_FRAME_BYTES = 1 << 17 };
/* A reference count and a type. */
enum { SMALLEST_OBJECT = 16 };

static void identify_blocks(Graph *graph) {
    PythonTypes *types = python_types_new(graph);
    for (guint i = 0; i < graph->blocks->len; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        if (block->maker & MODULE_PYTHON) {
            block->made_by_runtime = true;
            block->holds_frames = block->domain == DOMAIN_MMAP && block->size <= MOST_FRAME_BYTES;
        }
        if (block->call != CALL_PYTHON_OBJECT) continue;
        block->in_object_heap = true;
        block->runtime = RUNTIME_PYTHON;
        if (i >= graph->host_count || block->size < SMALLEST_OBJECT || block->start % 8) continue;
        const uint64_t *words;
        size_t count = graph_block_head(graph, i, PYTHON_HEAD_SIZE, &words);
        python_types_identify(types, block, words, count);
    }
    python_types_free(types);
}

static bool reuses(const char *type) {
    return g_str_equal(type, "list") || g_str_equal(type, "dict");
}

const Runtime python_runtime = {
    .module_flag = MODULE_PYTHON,
    .object_call = CALL_PYTHON_OBJECT,
    .local_variable = "a local variable of running Python code",
    .free_lists = "Python's free lists",
    .identify_blocks = identify_blocks,
    .add_roots = python_globals_scan,
    .reuses = reuses,
};
