/* Records the calls of an allocator that is built in. Only a thread's outermost one counts, as one
 * entry often calls another. */
#include "hooks/built_in.h"

#include "base/wake_flag.h"
#include "hooks/allocator_sizes.h"
#include "hooks/heap.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "record/footprint.h"

#include <string.h>
#include <unwind.h>

/* An allocator calls its own inner functions now and then, as when a thread ends. So only from so
 * many strays on, and one for every so many other calls of those, is it half hidden. */
enum { MANY_STRAYS = 64, CALLS_PER_STRAY = 8 };

/* No allocator needs so much stack between two of its entries. */
enum { DEEPEST_NESTING = 64 << 10 };

/* `frame` is the hook's. */
INLINE void enter(void **frame, EntryKind kind) {
    local.built_in_frame = frame, local.built_in_caller = frame[1], local.built_in_kind = kind;
}

/* A longjmp may have left the outer call. Its frame is then gone, or used for another. */
INLINE bool is_nested(void **frame) {
    void **outer = local.built_in_frame;
    if (LIKELY(!outer)) return false;
    if ((uintptr_t)outer - (uintptr_t)frame - 1 < DEEPEST_NESTING &&
        outer[1] == local.built_in_caller)
        return true;
    local.built_in_frame = NULL;
    return false;
}

/* `new` may throw through pass_on. The unwinder then calls this, which needs no C++ library. */
static __attribute__((used)) _Unwind_Reason_Code leave_by_exception(int version,
                                                                    _Unwind_Action actions) {
    if (actions & _UA_CLEANUP_PHASE) local.built_in_frame = NULL;
    return (void)version, _URC_CONTINUE_UNWIND;
}

static SLOW_PATH PatchResult pass_on(const Entry *entry, const long *in, void *frame) {
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__(".cfi_personality 0x1b, leave_by_exception");
#endif
    enter(frame, entry->row->kind);
    PatchResult result = entry->original(in[0], in[1], in[2], in[3], in[4], in[5]);
    local.built_in_frame = NULL;
    return result;
}

static void give_up(BuiltIn *allocator, const char *why) {
    if (!SWAP_IF(allocator->is_given_up, false, true)) return;
    footprint_forget_built_in();
    built_in_warn(allocator, why);
}

static SLOW_PATH void turn_callbacks(BuiltIn *allocator, bool on, void *frame) {
    if (!SWAP_IF(allocator->callbacks, on ? CALLBACKS_OFF : CALLBACKS_ON, CALLBACKS_CHANGING))
        return;
    enter(frame, ENTRY_CONTROLS);
    if (!on) jemalloc_remove_callbacks(allocator);
    STORE(allocator->callbacks, !on                                     ? CALLBACKS_OFF
                                : jemalloc_install_callbacks(allocator) ? CALLBACKS_ON
                                                                        : CALLBACKS_REFUSED);
    local.built_in_frame = NULL;
}

static SLOW_PATH void note_stray(BuiltIn *allocator, void *frame) {
    if (allocator->control) {
        if (LOAD(allocator->callbacks) == CALLBACKS_OFF) turn_callbacks(allocator, true, frame);
        if (LOAD(allocator->callbacks) != CALLBACKS_REFUSED) return;
    }
    uint64_t strays = FETCH_ADD(allocator->strays, 1);
    if (strays >= MANY_STRAYS && strays * CALLS_PER_STRAY >= LOAD(allocator->inner_calls))
        give_up(allocator, "the compiler has copied its functions into their callers");
}

/* jemalloc cannot list the blocks of an arena, and these actions free them all. */
static SLOW_PATH void note_control(BuiltIn *allocator, const char *name) {
    const char *action = name && strncmp(name, "arena.", 6) == 0 ? strrchr(name, '.') : "";
    if (strcmp(action, ".reset") == 0 || strcmp(action, ".destroy") == 0)
        give_up(allocator, "it frees whole arenas at once");
}

static bool release_visited(const void *heap, const void *area, void *block) {
    (void)heap, (void)area;
    heap_releasing(block);
    return true;
}

/* The block that a call has made, or NULL. */
INLINE void *block_of(const EntryRow *row, const long *in, PatchResult result) {
    switch (row->kind) {
    case ENTRY_MAKES_AT:
    case ENTRY_RESIZES_AT: return (int)result.first || !in[0] ? NULL : *(void **)in[0];
    case ENTRY_GROWS: return (size_t)result.first >= row->size(in, NULL) ? (void *)in[0] : NULL;
    default: return (void *)result.first;
    }
}

/* These blocks are never cleared for a snapshot: many already hold their contents. */
INLINE PatchResult make(const Entry *entry, const long *in, void *frame) {
    PatchResult result = pass_on(entry, in, frame);
    void *block = block_of(entry->row, in, result);
    size_t size = entry->row->size(in, block);
    if (size != NOT_NEW) heap_acquired_as_is(block, size, CALL_BUILT_IN, frame);
    return result;
}

static PatchResult resize(const Entry *entry, const long *in, void *frame) {
    const EntryRow *row = entry->row;
    void *old = row->kind == ENTRY_RESIZES_AT && in[0] ? *(void **)in[0] : (void *)in[row->old];
    size_t size = row->size(in, NULL);
    HeapMove move = record_heap_move(old, size);
    PatchResult result = pass_on(entry, in, frame);
    void *block = block_of(row, in, result);
    if (block)
        heap_acquired_as_is(block, size, CALL_BUILT_IN, frame);
    else if (size)
        record_heap_undo(&move);
    return result;
}

INLINE PatchResult record(const Entry *entry, const long *in, void *frame) {
    switch (entry->row->kind) {
    case ENTRY_MAKES:
    case ENTRY_MAKES_AT: return make(entry, in, frame);
    case ENTRY_RESIZES_OR_FREES:
        heap_releasing((void *)in[entry->row->old]);
        return make(entry, in, frame);
    case ENTRY_FREES: heap_releasing((void *)in[0]); break;
    case ENTRY_FREES_HEAP:
        if (in[0]) entry->owner->visit_blocks(in[0], true, (long)release_visited, 0, 0, 0);
        break;
    case ENTRY_INNER: note_stray(entry->owner, frame); break;
    case ENTRY_CONTROLS: note_control(entry->owner, (const char *)in[0]); break;
    case ENTRY_MAPS: break;
    default: return resize(entry, in, frame);
    }
    return pass_on(entry, in, frame);
}

/* As in the hooks of libc's malloc, these calls show that a library comes or goes. */
static SLOW_PATH void follow_loader(const EntryRow *row, long a, long b) {
    if (row->kind == ENTRY_FREES)
        modules_loader_freed((void *)a);
    else if (row->kind == ENTRY_MAKES && strstr(row->name, "calloc"))
        built_in_follow_loader(b);
}

/* A call for a block frees others only through the program's own code, such as a new_handler. */
INLINE void note_nested(const Entry *entry, void *block) {
    BuiltIn *allocator = entry->owner;
    if (entry->row->kind == ENTRY_FREES && local.built_in_kind == ENTRY_MAKES)
        heap_releasing(block);
    else if (entry->row->kind == ENTRY_INNER && LOAD(allocator->callbacks) != CALLBACKS_ON)
        STORE(allocator->inner_calls, LOAD(allocator->inner_calls) + 1);
}

/* What was recorded until then must not seem to stay. */
static SLOW_PATH void note_given_up(const EntryRow *row, const long *in) {
    if (row->kind == ENTRY_FREES || row->kind == ENTRY_RESIZES ||
        row->kind == ENTRY_RESIZES_OR_FREES)
        heap_releasing((void *)in[row->old]);
}

PatchResult built_in_hook(long a, long b, long c, long d, long e, long f, double context) {
    const Entry *entry = patch_context(context);
    BuiltIn *allocator = entry->owner;
    if (UNLIKELY(is_nested(HOOK_FRAME))) {
        note_nested(entry, (void *)a);
        return entry->original(a, b, c, d, e, f);
    }
    if (UNLIKELY(code_holds(&loader_code, __builtin_return_address(0))) && a)
        follow_loader(entry->row, a, b);
    if (wake_flag_is_quiet()) {
        if (UNLIKELY(LOAD(allocator->callbacks) == CALLBACKS_ON) && entry->row->kind != ENTRY_MAPS)
            turn_callbacks(allocator, false, HOOK_FRAME);
        return entry->original(a, b, c, d, e, f);
    }
    if (UNLIKELY(LOAD(allocator->is_given_up))) {
        note_given_up(entry->row, (const long[]){a, b});
        return entry->original(a, b, c, d, e, f);
    }
    PatchResult result = record(entry, (const long[]){a, b, c, d, e, f}, HOOK_FRAME);
    KEEP_FRAME();
    return result;
}
