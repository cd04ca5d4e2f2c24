/* CPython's own allocator for small objects. */
#include "hooks/hooks.h"

#include "base/config.h"
#include "base/symbols.h"
#include "hooks/heap.h"
#include "site/modules.h"

#include <string.h>

enum { PYMEM_DOMAIN_MEM = 1, PYMEM_DOMAIN_OBJ = 2 };

typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} PyAllocator;

/* pymalloc gives larger blocks to malloc. */
enum { LARGEST_SMALL_OBJECT = 512 };

bool pymalloc_has_arenas;
/* Both views of small objects are recorded, as budgets from before this default count arenas. */
static bool keeps_arenas;

/* The inner allocator's own mallocs would count its objects twice. */
#define UNRECORDED(call)                                \
    do {                                                \
        uint64_t countdown = local.until_sample;        \
        Thread *paused = thread_pause();                \
        if (paused) paused->in_pymalloc = keeps_arenas; \
        call;                                           \
        if (paused) paused->in_pymalloc = false;        \
        thread_resume(paused);                          \
        local.until_sample = countdown;                 \
    } while (0)

INLINE void *acquired(void *block, size_t size, void *frame) {
    bool is_in_arena = keeps_arenas && size - 1 < LARGEST_SMALL_OBJECT && pymalloc_has_arenas;
    return heap_acquired_as_is(block, size,
                               is_in_arena ? CALL_PYTHON_SMALL_OBJECT : CALL_PYTHON_OBJECT, frame);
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

static void (*get)(int domain, PyAllocator *), (*set)(int domain, PyAllocator *);

static void wrap_objects(void) {
    set(PYMEM_DOMAIN_OBJ, &(PyAllocator){objects.context, objects_malloc, objects_calloc,
                                         objects_realloc, objects_free});
}

static void *(*print_statistics)(void *module, void *unused);

/* CPython prints pymalloc's statistics only if it finds pymalloc in place. */
static void *print_statistics_unwrapped(void *module, void *unused) {
    PyAllocator now;
    get(PYMEM_DOMAIN_OBJ, &now);
    bool is_wrapped = now.malloc == objects_malloc;
    if (is_wrapped) set(PYMEM_DOMAIN_OBJ, &objects);
    void *result = print_statistics(module, unused);
    if (is_wrapped) wrap_objects();
    return result;
}

/* No symbol leads to sys._debugmallocstats, but its PyMethodDef is in the interpreter's data. */
static void keep_statistics(const struct link_map *interpreter) {
    enum { METH_NOARGS = 4 };
    typedef struct {
        const char *name;
        void *function;
        long flags;
    } PyMethodDef;
    int count = 0;
    const ElfW(Phdr) *headers = object_headers(interpreter, &count);
    CodeRange whole = code_around(interpreter->l_ld);
    for (const ElfW(Phdr) *segment = headers; headers && segment < headers + count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = interpreter->l_addr + segment->p_vaddr, end = start + segment->p_filesz;
        for (uintptr_t at = (start + 7) & ~7UL; at + sizeof(PyMethodDef) <= end; at += 8) {
            PyMethodDef *method = (PyMethodDef *)at;
            if (method->flags != METH_NOARGS || !code_holds(&whole, method->function) ||
                !code_holds(&whole, method->name) || strcmp(method->name, "_debugmallocstats") != 0)
                continue;
            print_statistics = method->function;
            method->function = print_statistics_unwrapped;
            return;
        }
    }
}

void pymalloc_hook(const struct link_map *interpreter) {
    get = symbol_in(interpreter, "PyMem_GetAllocator");
    set = symbol_in(interpreter, "PyMem_SetAllocator");
    /* A free-threaded build takes objects of every size from one huge mapping, where their growth
     * would not show at all. */
    bool free_threaded = symbol_in(interpreter, "_Py_DecRefShared");
    keeps_arenas = config.unasked_objects && !free_threaded;
    if (!(config.python_objects || keeps_arenas || free_threaded) || !get || !set) return;
    get(PYMEM_DOMAIN_MEM, &memory);
    get(PYMEM_DOMAIN_OBJ, &objects);
    set(PYMEM_DOMAIN_MEM,
        &(PyAllocator){memory.context, memory_malloc, memory_calloc, memory_realloc, memory_free});
    wrap_objects();
    keep_statistics(interpreter);
}
