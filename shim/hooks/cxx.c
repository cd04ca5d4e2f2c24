/* C++ new and delete. A program may replace some of them and rely on the rest calling those, so the
 * hooks keep the next definition in charge:
 *
 * - A C++ library's operators call malloc, where the block is recorded. The hooks just forward.
 * - An allocator's own operators (jemalloc's) do not, so the hooks record the block.
 * - With no definition at start-up the hooks hide, and plug-ins bind as they would without seep.
 *
 * Exceptions pass through these frames, so no state is held across the forwarded call. */
#include "hooks/hooks.h"

#include "hooks/heap.h"
#include "hooks/next.h"

/* Each takes up to three word-sized arguments. For `new`, says whether the second is an alignment.
 */
#define NEW_OPERATORS(X)                        \
    X(_Znwm, false)                             \
    X(_Znam, false)                             \
    X(_ZnwmRKSt9nothrow_t, false)               \
    X(_ZnamRKSt9nothrow_t, false)               \
    X(_ZnwmSt11align_val_t, true)               \
    X(_ZnamSt11align_val_t, true)               \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define DELETE_OPERATORS(X)                \
    X(_ZdlPv)                              \
    X(_ZdaPv)                              \
    X(_ZdlPvm)                             \
    X(_ZdaPvm)                             \
    X(_ZdlPvRKSt9nothrow_t)                \
    X(_ZdaPvRKSt9nothrow_t)                \
    X(_ZdlPvSt11align_val_t)               \
    X(_ZdaPvSt11align_val_t)               \
    X(_ZdlPvmSt11align_val_t)              \
    X(_ZdaPvmSt11align_val_t)              \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

typedef struct {
    void *(*call)(uintptr_t, uintptr_t, uintptr_t);
    bool in_allocator;
} Operator;

/* Reached only where the hooks could not hide. */
static void *plain_new(uintptr_t size, uintptr_t second, uintptr_t third) {
    return (void)second, (void)third, malloc(size);
}

static void *aligned_new(uintptr_t size, uintptr_t alignment, uintptr_t third) {
    return (void)third, memalign(alignment, size);
}

static void *plain_delete(uintptr_t block, uintptr_t second, uintptr_t third) {
    return (void)second, (void)third, free((void *)block), NULL;
}

INLINE void *call_new(const Operator *real, bool is_aligned, size_t size, uintptr_t second,
                      uintptr_t third, void *frame) {
    if (real->in_allocator)
        return heap_acquired(real->call(size, second, third), size, CALL_NEW, frame);
    if (is_aligned) {
        if (!local.thread) thread_resume(thread_pause());
        if (local.thread) local.thread->aligned_request = size;
    }
    return real->call(size, second, third);
}

#define DEFINE_NEW(name, is_aligned)                                               \
    static Operator real##name;                                                    \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third);             \
    void *name(size_t size, uintptr_t second, uintptr_t third) {                   \
        if (UNLIKELY(!real##name.call)) next_find();                               \
        return call_new(&real##name, is_aligned, size, second, third, HOOK_FRAME); \
    }
NEW_OPERATORS(DEFINE_NEW)

#define DEFINE_DELETE(name)                                           \
    static Operator real##name;                                       \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third); \
    void name(void *block, uintptr_t second, uintptr_t third) {       \
        if (UNLIKELY(!real##name.call)) next_find();                  \
        if (real##name.in_allocator) heap_releasing(block);           \
        real##name.call((uintptr_t)block, second, third);             \
    }
DELETE_OPERATORS(DEFINE_DELETE)

static Operator find(const char *name, void *(*fallback)(uintptr_t, uintptr_t, uintptr_t)) {
    void *definition = next_or_hide(name);
    return (Operator){definition ? definition : (void *)fallback,
                      code_holds(&next.allocator, definition)};
}

void cxx_find(void) {
#define FIND_NEW(name, is_aligned) real##name = find(#name, (is_aligned) ? aligned_new : plain_new);
#define FIND_DELETE(name) real##name = find(#name, plain_delete);
    NEW_OPERATORS(FIND_NEW)
    DELETE_OPERATORS(FIND_DELETE)
}
