/* CPython's own allocator for small objects. */
#include "hooks/hooks.h"

#include "base/config.h"
#include "base/symbols.h"
#include "hooks/heap.h"

enum { PYMEM_DOMAIN_MEM = 1, PYMEM_DOMAIN_OBJ = 2 };

typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} PyAllocator;

/* The inner allocator's own mallocs and arenas would count its objects twice. */
#define UNRECORDED(call)                         \
    do {                                         \
        uint64_t countdown = local.until_sample; \
        Thread *paused = thread_pause();         \
        call;                                    \
        thread_resume(paused);                   \
        local.until_sample = countdown;          \
    } while (0)

INLINE void *acquired(void *block, size_t size, void *frame) {
    return heap_acquired_as_is(block, size, CALL_PYTHON_OBJECT, frame);
}

INLINE void *object_malloc(const PyAllocator *inner, size_t size, void *frame) {
    void *block;
    UNRECORDED(block = inner->malloc(inner->context, size));
    return acquired(heap_scrubbed(block, 0, size), size, frame);
}

INLINE void *object_calloc(const PyAllocator *inner, size_t count, size_t size, void *frame) {
    void *block;
    UNRECORDED(block = inner->calloc(inner->context, count, size));
    return acquired(block, count * size, frame);
}

INLINE void *object_realloc(const PyAllocator *inner, void *old, size_t size, void *frame) {
    HeapMove move = record_heap_move(old, size);
    void *block;
    UNRECORDED(block = inner->realloc(inner->context, old, size));
    if (!block) record_heap_undo(&move);
    return acquired(old ? block : heap_scrubbed(block, 0, size), size, frame);
}

INLINE void object_free(const PyAllocator *inner, void *block) {
    heap_releasing(block);
    UNRECORDED(inner->free(inner->context, block));
}

/* The wrappers ignore the context and leave it as it was, so a thread that reads the allocator
 * while it is being replaced still gets a pair that works. */
#define WRAP_DOMAIN(name)                                                     \
    static PyAllocator name;                                                  \
    static void *name##_malloc(void *context, size_t size) {                  \
        return (void)context, object_malloc(&name, size, HOOK_FRAME);         \
    }                                                                         \
    static void *name##_calloc(void *context, size_t count, size_t size) {    \
        return (void)context, object_calloc(&name, count, size, HOOK_FRAME);  \
    }                                                                         \
    static void *name##_realloc(void *context, void *block, size_t size) {    \
        return (void)context, object_realloc(&name, block, size, HOOK_FRAME); \
    }                                                                         \
    static void name##_free(void *context, void *block) {                     \
        (void)context, object_free(&name, block);                             \
    }

WRAP_DOMAIN(memory)
WRAP_DOMAIN(objects)

void pymalloc_hook(const struct link_map *interpreter) {
    void (*get)(int, PyAllocator *) = symbol_in(interpreter, "PyMem_GetAllocator");
    void (*set)(int, PyAllocator *) = symbol_in(interpreter, "PyMem_SetAllocator");
    /* A free-threaded build takes objects of every size from one huge mapping, where their growth
     * would not show at all. */
    bool free_threaded = symbol_in(interpreter, "_Py_DecRefShared");
    if (!(config.python_objects || free_threaded) || !get || !set) return;
    get(PYMEM_DOMAIN_MEM, &memory);
    get(PYMEM_DOMAIN_OBJ, &objects);
    set(PYMEM_DOMAIN_MEM,
        &(PyAllocator){memory.context, memory_malloc, memory_calloc, memory_realloc, memory_free});
    set(PYMEM_DOMAIN_OBJ, &(PyAllocator){objects.context, objects_malloc, objects_calloc,
                                         objects_realloc, objects_free});
}
