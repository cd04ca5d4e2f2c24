/* CPython. */
#include "heap/runtimes/python_find.h"
#include "heap/runtimes/python_pools.h"
#include "heap/runtimes/python_roots.h"
#include "heap/runtimes/python_slots.h"
#include "heap/runtimes/python_types.h"

/* The interpreter keeps its frames in mappings of at most this size. Its arenas are larger. */
enum { MOST_FRAME_BYTES = 1 << 17 };

static void read_objects(Graph *graph, uint8_t number) {
    bool has_objects = false;
    FOR_EACH_VALUE (Block, block, graph->blocks) {
        if (block->maker & MODULE_PYTHON) {
            block->made_by_runtime = true;
            block->holds_frames = block->domain == DOMAIN_MMAP && block->size <= MOST_FRAME_BYTES;
        }
        /* Unless Python's allocator was wrapped all along, malloc has its larger objects. */
        bool may_be_object = graph->is_walked && graph->image->header.python.minor &&
                             block->domain == DOMAIN_HEAP &&
                             (block->is_walked || block->made_by_runtime);
        if (block->call != CALL_PYTHON_OBJECT && !may_be_object) continue;
        has_objects = block->in_object_heap = true;
        block->runtime = number;
    }
    PythonHeap *heap = has_objects ? python_heap_new(graph) : NULL;
    if (!heap) return;
    python_types_begin(heap);
    python_slots_read(heap);
    /* Only now is it known which of malloc's blocks are Python's. */
    for (guint i = 0; i < graph->host_count; i++) {
        Block *block = &AT(Block, graph->blocks, i);
        block->in_object_heap &=
            block->call == CALL_PYTHON_OBJECT || block->type || graph_is_storage(graph, i);
    }
    python_roots_add(heap);
    uint32_t state = graph_host_block(graph, python_interpreter(heap));
    if (state != NO_BLOCK) AT(Block, graph->blocks, state).is_runtime_state = true;
    graph->collects = python_collector_is_on(heap);
    python_heap_free(heap);
}

static bool reuses(const char *type) {
    return g_strv_contains((const char *[]){"list", "dict", "tuple", "float", "frame", NULL}, type);
}

const Runtime python_runtime = {
    .module_flag = MODULE_PYTHON,
    .object_call = CALL_PYTHON_OBJECT,
    .local_variable = PYTHON_LOCAL_VARIABLE,
    .free_lists = "Python's free lists",
    .find = python_find,
    .walk = python_walk_pools,
    .read_objects = read_objects,
    .reuses = reuses,
};
