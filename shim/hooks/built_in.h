/* Allocators that are linked into a program or a library. No table of the loader's leads to their
 * functions, so those are patched (patch/patch.h).
 *
 * An *entry* is a function that allocates or frees. A compiler may have copied an entry's fast path
 * into its callers, where no patch sees it. Such a copy still calls an *inner* function when the
 * fast path fails. So a call of one from outside every entry is a *stray*, and shows that. */
#pragma once

#include "patch/file_symbols.h"
#include "patch/patch.h"

typedef enum { FAMILY_JEMALLOC, FAMILY_MIMALLOC, FAMILY_TCMALLOC, FAMILIES } Family;

typedef enum {
    ENTRY_MAKES,
    ENTRY_MAKES_AT,
    ENTRY_RESIZES,
    ENTRY_RESIZES_OR_FREES,
    ENTRY_RESIZES_AT,
    ENTRY_GROWS,
    ENTRY_FREES,
    ENTRY_FREES_HEAP,
    ENTRY_CONTROLS, /* its first argument names a setting or an action */
    ENTRY_INNER,
    ENTRY_MAPS, /* it gets pages for the allocator, also as that starts */
} EntryKind;

/* `arguments` has the call's six. */
typedef size_t EntrySize(const long *arguments, const void *block);

typedef struct {
    const char *name;
    EntryKind kind;
    EntrySize *size; /* of the block that it makes; NULL if it makes none */
    int old;         /* which argument is the block that it resizes */
} EntryRow;

typedef struct {
    const EntryRow *row;
    const ElfW(Sym) * symbol; /* while the file is open */
    struct BuiltIn *owner;
    PatchedFunction *original;
} Entry;

enum { MOST_ENTRIES = 256 };

typedef enum { CALLBACKS_OFF, CALLBACKS_CHANGING, CALLBACKS_ON, CALLBACKS_REFUSED } CallbackState;

/* One allocator in one file. */
typedef struct BuiltIn {
    Family family;
    const struct link_map *object;
    uintptr_t bias;
    bool defines_malloc;
    PatchedFunction *control, *visit_blocks; /* mallctl and mi_heap_visit_blocks, or NULL */
    uint32_t count;
    Entry entries[MOST_ENTRIES];
    Patch patches[MOST_ENTRIES];
    uint8_t *detours; /* NULL if it cannot be patched */

    /* Threads share these. The counts may miss a few. */
    uint64_t strays, inner_calls;
    int callbacks; /* a CallbackState */
    void *callbacks_handle;
    bool is_given_up;
} BuiltIn;

/* ---- built_in.c ---- */

/* Says in the report that its blocks are not recorded. */
void built_in_warn(const BuiltIn *allocator, const char *why);

/* ---- built_in_names.c ---- */

/* A bit for each Family that the file has. */
unsigned built_in_families(const FileSymbols *file);
/* Fills in what the symbols tell of `allocator->family`. Returns why it cannot be recorded whole,
 * or NULL. With `takes_libc_names`, a `malloc` without a prefix is this allocator's. */
const char *built_in_find_entries(BuiltIn *allocator, const FileSymbols *file,
                                  bool takes_libc_names);

/* ---- built_in_calls.c ---- */

/* Its context is an Entry. */
PatchHook built_in_hook;

/* ---- jemalloc_callbacks.c ---- */

/* Has jemalloc itself report the calls that no entry sees. Returns false if it cannot. */
bool jemalloc_install_callbacks(BuiltIn *allocator);
void jemalloc_remove_callbacks(BuiltIn *allocator);
