/* CPython's own allocator for small objects. */
#include "hooks/hooks.h"

#include "base/config.h"
#include "base/symbols.h"
#include "hooks/heap.h"
#include "record/objects.h"
#include "site/modules.h"
#include "site/python.h"

#include <string.h>

enum { PYMEM_DOMAIN_RAW, PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ };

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
/* Arenas are recorded beside their objects, as it is the arenas that explain resident memory. */
static bool keeps_arenas;
static bool has_gil; /* one, for all threads */
/* Hooks cannot be taken out again, as others may have been put on top of them. */
static bool is_resting;
static const struct link_map *hooked;

/* The inner allocator's own mallocs would count its objects twice. */
#define UNRECORDED(call)                                \
    do {                                                \
        uint64_t countdown = local.until_sample;        \
        if (has_gil) burst_note_gil();                  \
        Thread *paused = thread_pause();                \
        if (paused) paused->in_pymalloc = keeps_arenas; \
        call;                                           \
        if (paused) paused->in_pymalloc = false;        \
        thread_resume(paused);                          \
        local.until_sample = countdown;                 \
    } while (0)

/* The same for a recorder that is busy. */
#define UNRECORDED_IN(thread, call)           \
    do {                                      \
        (thread)->in_pymalloc = keeps_arenas; \
        (thread)->state = THREAD_PAUSED;      \
        call;                                 \
        (thread)->state = THREAD_BUSY;        \
        (thread)->in_pymalloc = false;        \
    } while (0)

INLINE bool is_in_arena(size_t size) {
    return size - 1 < LARGEST_SMALL_OBJECT && pymalloc_has_arenas;
}

INLINE enum trace_call call_for(size_t size) {
    return keeps_arenas && is_in_arena(size) ? CALL_PYTHON_SMALL_OBJECT : CALL_PYTHON_OBJECT;
}

static SLOW_PATH void *malloc_slow(const PyAllocator *inner, size_t size, void *frame) {
    void *block;
    UNRECORDED(block = inner->malloc(inner->context, size));
    return heap_acquired_as_is(heap_scrubbed(block, 0, size), size, call_for(size), frame);
}

INLINE void *object_malloc(const PyAllocator *inner, size_t size, void *frame) {
    if (UNLIKELY(is_resting)) return inner->malloc(inner->context, size);
    Thread *thread = is_in_arena(size) && has_gil ? objects_enter() : NULL;
    if (UNLIKELY(!thread)) return malloc_slow(inner, size, frame);
    void *block;
    UNRECORDED_IN(thread, block = inner->malloc(inner->context, size));
    if (block) objects_acquire(thread, heap_scrubbed(block, 0, size), size, call_for(size), frame);
    thread_leave(thread);
    return block;
}

INLINE void *object_calloc(const PyAllocator *inner, size_t count, size_t size, void *frame) {
    if (UNLIKELY(is_resting)) return inner->calloc(inner->context, count, size);
    void *block;
    UNRECORDED(block = inner->calloc(inner->context, count, size));
    return heap_acquired_as_is(block, count * size, call_for(count * size), frame);
}

INLINE void *object_realloc(const PyAllocator *inner, void *old, size_t size, void *frame) {
    if (UNLIKELY(is_resting)) return inner->realloc(inner->context, old, size);
    if (!old) return object_malloc(inner, size, frame);
    HeapMove move = record_heap_move(old, size);
    void *block;
    UNRECORDED(block = inner->realloc(inner->context, old, size));
    if (!block) record_heap_undo(&move);
    enum trace_call call = call_for(size);
    return heap_acquired_as_is(
        block, size, call == CALL_PYTHON_SMALL_OBJECT ? CALL_PYTHON_RESIZED_OBJECT : call, frame);
}

INLINE void object_free(const PyAllocator *inner, void *block) {
    if (UNLIKELY(is_resting)) return inner->free(inner->context, block);
    if (!block) return;
    Thread *thread = has_gil ? objects_enter() : NULL;
    if (UNLIKELY(!thread)) {
        heap_releasing(block);
        UNRECORDED(inner->free(inner->context, block));
        return;
    }
    objects_release(thread, block);
    UNRECORDED_IN(thread, inner->free(inner->context, block));
    thread_leave(thread);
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
    has_gil = !free_threaded;
    keeps_arenas = config.unasked_objects && !free_threaded;
    if (!(config.python_objects || keeps_arenas || free_threaded) || !get || !set) return;
    python_describe();
    STORE(is_resting, false);
    if (config.waits && hooked == interpreter) return;
    hooked = interpreter;
    get(PYMEM_DOMAIN_MEM, &memory);
    get(PYMEM_DOMAIN_OBJ, &objects);
    /* In mid-life, the next arena may be long in coming. */
    PyAllocator raw;
    get(PYMEM_DOMAIN_RAW, &raw);
    pymalloc_has_arenas |= config.waits && has_gil && objects.malloc != raw.malloc;
    set(PYMEM_DOMAIN_MEM,
        &(PyAllocator){memory.context, memory_malloc, memory_calloc, memory_realloc, memory_free});
    wrap_objects();
    keep_statistics(interpreter);
}

void pymalloc_rest(void) { STORE(is_resting, true); }
