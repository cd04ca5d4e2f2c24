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

static SLOW_PATH void free_recorded(const PyAllocator *inner, void *block) {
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

INLINE void *acquired(void *block, size_t size, enum trace_call call, void *frame) {
    Thread *thread = block && is_in_arena(size) && has_gil ? objects_enter() : NULL;
    if (!thread) return heap_acquired_as_is(block, size, call, frame);
    Thinning *table = LOAD(thinning);
    uint64_t key = objects_key(table, call, frame);
    if (!table || !thin_would_skip(table, key) || !thin_skip(table, key, block))
        objects_acquire(thread, block, size, call, frame, key);
    thread_leave(thread);
    return block;
}

static SLOW_PATH void *acquired_after_all(void *block, size_t size, enum trace_call call,
                                          void *frame) {
    return acquired(block, size, call, frame);
}

static SLOW_PATH void *malloc_recorded(const PyAllocator *inner, size_t size, void *frame,
                                       uint64_t key) {
    if (UNLIKELY(is_resting)) return inner->malloc(inner->context, size);
    Thread *thread = is_in_arena(size) && has_gil ? objects_enter() : NULL;
    if (UNLIKELY(!thread)) return malloc_slow(inner, size, frame);
    void *block;
    UNRECORDED_IN(thread, block = inner->malloc(inner->context, size));
    if (block)
        objects_acquire(thread, heap_scrubbed(block, 0, size), size, call_for(size), frame, key);
    thread_leave(thread);
    return block;
}

typedef struct {
    Thinning *table;
    uint64_t key; /* 0 if the object cannot be skipped */
} Skip;

/* An object that is skipped needs no recorder. If this one is to be, returns the caller's, which is
 * then paused until end_skip. */
INLINE Thread *begin_skip(Skip *skip, size_t size, enum trace_call call, void *frame) {
    skip->table = size - 1 < LARGEST_SMALL_OBJECT ? LOAD(thinning) : NULL;
    skip->key = objects_key(skip->table, call, frame);
    Thread *thread = local.thread;
    if (!skip->table || !thin_would_skip(skip->table, skip->key) ||
        UNLIKELY(!thread || thread->state != THREAD_IDLE))
        return NULL;
    thread->in_pymalloc = true, thread->state = THREAD_PAUSED;
    return thread;
}

INLINE void end_skip(Skip skip, Thread *thread, void *block, size_t size, enum trace_call call,
                     void *frame) {
    thread->in_pymalloc = false;
    thread_leave(thread);
    if (!thin_skip(skip.table, skip.key, block)) acquired_after_all(block, size, call, frame);
}

INLINE void *object_malloc(const PyAllocator *inner, size_t size, void *frame) {
    Skip skip;
    Thread *thread = begin_skip(&skip, size, CALL_PYTHON_SMALL_OBJECT, frame);
    void *block = thread ? inner->malloc(inner->context, size)
                         : malloc_recorded(inner, size, frame, skip.key);
    if (thread) end_skip(skip, thread, block, size, CALL_PYTHON_SMALL_OBJECT, frame);
    KEEP_FRAME();
    return block;
}

static SLOW_PATH void *calloc_recorded(const PyAllocator *inner, size_t count, size_t size,
                                       void *frame) {
    if (UNLIKELY(is_resting)) return inner->calloc(inner->context, count, size);
    void *block;
    UNRECORDED(block = inner->calloc(inner->context, count, size));
    return acquired(block, count * size, call_for(count * size), frame);
}

INLINE void *object_calloc(const PyAllocator *inner, size_t count, size_t size, void *frame) {
    Skip skip;
    Thread *thread = begin_skip(&skip, count * size, CALL_PYTHON_SMALL_OBJECT, frame);
    void *block = thread ? inner->calloc(inner->context, count, size)
                         : calloc_recorded(inner, count, size, frame);
    if (thread) end_skip(skip, thread, block, count * size, CALL_PYTHON_SMALL_OBJECT, frame);
    KEEP_FRAME();
    return block;
}

/* A buffer that is in the trace stays there, so that it can be followed as it grows. */
static SLOW_PATH void *realloc_recorded(const PyAllocator *inner, void *old, bool was_skipped,
                                        size_t size, void *frame) {
    if (UNLIKELY(is_resting)) return inner->realloc(inner->context, old, size);
    HeapMove move = was_skipped ? (HeapMove){0} : record_heap_move(old, size);
    void *block;
    UNRECORDED(block = inner->realloc(inner->context, old, size));
    if (!block) record_heap_undo(&move);
    enum trace_call call = call_for(size);
    if (call == CALL_PYTHON_SMALL_OBJECT) call = CALL_PYTHON_RESIZED_OBJECT;
    return was_skipped ? acquired(block, size, call, frame)
                       : heap_acquired_as_is(block, size, call, frame);
}

INLINE void *object_realloc(const PyAllocator *inner, void *old, size_t size, void *frame) {
    if (!old) return object_malloc(inner, size, frame);
    Skip skip;
    bool was_skipped = objects_forget(old);
    Thread *thread =
        was_skipped ? begin_skip(&skip, size, CALL_PYTHON_RESIZED_OBJECT, frame) : NULL;
    void *block = thread ? inner->realloc(inner->context, old, size)
                         : realloc_recorded(inner, old, was_skipped, size, frame);
    if (thread) end_skip(skip, thread, block, size, CALL_PYTHON_RESIZED_OBJECT, frame);
    KEEP_FRAME();
    return block;
}

INLINE void object_free(const PyAllocator *inner, void *block) {
    /* If an arena goes with it, munmap records that. */
    if (objects_forget(block)) return inner->free(inner->context, block);
    free_recorded(inner, block);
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

void pymalloc_rest(void) {
    STORE(is_resting, true);
    thin_stop();
}
