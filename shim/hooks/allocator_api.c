/* An allocator's own ways to allocate, which do not go through malloc. The shim exports none of
 * these names. If the library that defines malloc has them, their users are pointed at the hooks.
 */
#include "hooks/hooks.h"

#include "base/symbols.h"
#include "hooks/allocator_sizes.h"
#include "hooks/heap.h"
#include "hooks/next.h"

/* These blocks are never cleared for a snapshot: many already hold their contents. */
static void made(void *block, size_t size, void *frame) {
    if (size != NOT_NEW) heap_acquired_as_is(block, size, CALL_MALLOC, frame);
}

static void resized(const HeapMove *move, void *block, size_t size, void *frame) {
    if (block)
        heap_acquired_as_is(block, size, CALL_REALLOC, frame);
    else if (size)
        record_heap_undo(move);
}

#define HOOK(name)                   \
    static AnyFunction *real_##name; \
    static long hook_##name(long a, long b, long c, long d, long e, long f)
#define PASS_ON(name) real_##name(a, b, c, d, e, f)

#define MAKES(name, size)                         \
    HOOK(name) {                                  \
        void *block = (void *)PASS_ON(name);      \
        if (block) made(block, size, HOOK_FRAME); \
        return (long)block;                       \
    }
#define MAKES_AT(name, size)                           \
    HOOK(name) {                                       \
        long error = PASS_ON(name);                    \
        void *block = (int)error ? NULL : *(void **)a; \
        if (block) made(block, size, HOOK_FRAME);      \
        return error;                                  \
    }
#define RESIZES(name, old, size)                               \
    HOOK(name) {                                               \
        HeapMove move = record_heap_move((void *)(old), size); \
        void *block = (void *)PASS_ON(name);                   \
        resized(&move, block, size, HOOK_FRAME);               \
        return (long)block;                                    \
    }
#define RESIZES_OR_FREES(name, old, size)         \
    HOOK(name) {                                  \
        heap_releasing((void *)(old));            \
        void *block = (void *)PASS_ON(name);      \
        if (block) made(block, size, HOOK_FRAME); \
        return (long)block;                       \
    }
#define RESIZES_AT(name, size)                                             \
    HOOK(name) {                                                           \
        HeapMove move = record_heap_move(a ? *(void **)a : NULL, size);    \
        long error = PASS_ON(name);                                        \
        resized(&move, (int)error ? NULL : *(void **)a, size, HOOK_FRAME); \
        return error;                                                      \
    }
#define FREES(name)                \
    HOOK(name) {                   \
        heap_releasing((void *)a); \
        return PASS_ON(name);      \
    }
#include "hooks/allocator_api.def"

static AnyFunction *visit_blocks;

static bool release_visited(const void *heap, const void *area, void *block) {
    (void)heap, (void)area;
    heap_releasing(block);
    return true;
}

/* It frees all of a heap's blocks at once. */
HOOK(mi_heap_destroy) {
    if (a && visit_blocks) visit_blocks(a, true, (long)release_visited, 0, 0, 0);
    return PASS_ON(mi_heap_destroy);
}

#undef MAKES
#undef MAKES_AT
#undef RESIZES
#undef RESIZES_OR_FREES
#undef RESIZES_AT
#undef FREES
#define FREES(name) {#name, hook_##name, &real_##name},
#define MAKES(name, ...) FREES(name)
#define MAKES_AT MAKES
#define RESIZES MAKES
#define RESIZES_OR_FREES MAKES
#define RESIZES_AT MAKES

typedef struct {
    const char *name;
    AnyFunction *hook, **real; /* `*real` is NULL unless it is hooked */
} Entry;

static const Entry entries[] = {
#include "hooks/allocator_api.def"
    FREES(mi_heap_destroy)};

static const Entry *hooked(const char *name) {
    for (const Entry *entry = entries; entry < entries + COUNT(entries); entry++)
        if (*entry->real && *entry->name == *name && strcmp(entry->name, name) == 0) return entry;
    return NULL;
}

static void *hook_for(const char *name) {
    const Entry *entry = hooked(name);
    return entry ? entry->hook : NULL;
}

/* The allocator's calls to itself must stay so, or a block would count twice. */
static void *real_for(const char *name) {
    const Entry *entry = hooked(name);
    if (entry) return *entry->real;
#define OWN(function)                                                               \
    if (strcmp(name, #function) == 0 && code_holds(&next.allocator, next.function)) \
        return next.function;
    ALLOCATOR_FUNCTIONS(OWN)
    return NULL;
}

void allocator_api_find(void) {
    if (!next.allocator.size) return;
    const struct link_map *allocator = object_at(next.malloc);
    visit_blocks = symbol_in(allocator, "mi_heap_visit_blocks");
    bool has_any = false;
    for (const Entry *entry = entries; entry < entries + COUNT(entries); entry++) {
        void *own = symbol_in(allocator, entry->name);
        if (!own || own != symbol_first(entry->name)) continue;
        *entry->real = own;
        symbol_redirect(allocator, entry->name, entry->hook);
        has_any = true;
    }
    for (const struct link_map *object = object_program(); has_any && object;
         object = object->l_next)
        symbol_rebind_imports(object, object == allocator ? real_for : hook_for);
}
