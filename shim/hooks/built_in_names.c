/* Finds an allocator's functions among a file's symbols, under whatever prefix it was built with.
 */
#include "hooks/built_in.h"

#include "base/symbols.h"
#include "hooks/allocator_sizes.h"
#include "site/modules.h"

#include <string.h>

/* ---- The entries ---- */

#define SIZE(name, size)                                                             \
    static size_t size_of_##name(const long *arguments, const void *block) {         \
        long a = arguments[0], b = arguments[1], c = arguments[2], d = arguments[3]; \
        return (void)a, (void)b, (void)c, (void)d, (void)block, size;                \
    }
#define MAKES SIZE
#define MAKES_AT SIZE
#define RESIZES_AT SIZE
#define GROWS SIZE
#define RESIZES(name, old, size) SIZE(name, size)
#define RESIZES_OR_FREES RESIZES
#define FREES(name)
#include "hooks/allocator_api.def"
#include "hooks/built_in.def"
#undef MAKES
#undef MAKES_AT
#undef RESIZES_AT
#undef GROWS
#undef RESIZES
#undef RESIZES_OR_FREES
#undef FREES

enum { ARGUMENT_a, ARGUMENT_b };

#define MAKES(name, size) {#name, ENTRY_MAKES, size_of_##name},
#define MAKES_AT(name, size) {#name, ENTRY_MAKES_AT, size_of_##name},
#define RESIZES_AT(name, size) {#name, ENTRY_RESIZES_AT, size_of_##name},
#define GROWS(name, size) {#name, ENTRY_GROWS, size_of_##name},
#define RESIZES(name, old, size) {#name, ENTRY_RESIZES, size_of_##name, ARGUMENT_##old},
#define RESIZES_OR_FREES(name, old, size) \
    {#name, ENTRY_RESIZES_OR_FREES, size_of_##name, ARGUMENT_##old},
#define FREES(name) {#name, ENTRY_FREES},

static const EntryRow rows[] = {
#include "hooks/allocator_api.def"
#include "hooks/built_in.def"
    {"mi_heap_destroy", ENTRY_FREES_HEAP},
    {"mallctl", ENTRY_CONTROLS},
    {"mallctlnametomib", ENTRY_CONTROLS}};

static const EntryRow inner_row = {"", ENTRY_INNER}, mapping_row = {"je_pages_map", ENTRY_MAPS};

/* These call nothing outside their file, so their callers may count on registers that a hook would
 * change. They leave a block where it is. */
static const char *const left_alone[] = {"mi_expand", "mi__expand", NULL};

/* ---- The families ---- */

typedef struct {
    const char *start; /* of its entries' names, after the prefix; "" if they are libc's */
    /* A symbol that ends with one of these shows the allocator, and its prefix. */
    const char *signs[4];
    const char *inner[6]; /* how their names end */
    /* A stripped file names only what it exports. If that has these, it exports all. */
    const char *seldom_used[4];
} FamilyRow;

static const FamilyRow families[FAMILIES] = {
    [FAMILY_JEMALLOC] = {"",
                         {"mallocx", "malloc_message"},
                         {"malloc_default", "free_default", "sdallocx_default", "calloc_internal",
                          "realloc_internal"},
                         {"dallocx", "sdallocx", "xallocx"}},
    [FAMILY_MIMALLOC] = {"mi_",
                         {"mi_malloc_aligned", "mi_process_init", "mi_option_get"},
                         {"_mi_malloc_generic", "_mi_free_generic", "mi_free_generic_local",
                          "mi_free_generic_mt"},
                         {"mi_free", "mi_free_size", "mi_heap_realloc"}},
    [FAMILY_TCMALLOC] = {"tc_",
                         {"tc_malloc_size", "tc_new_nothrow"},
                         {NULL},
                         {"tc_cfree", "tc_delete", "tc_deletearray"}},
};

enum { MOST_PREFIXES = 4 };

typedef struct {
    const char *text;
    size_t size;
} Name;

/* Without what a compiler adds to a copy, such as ".part.0". Empty for what no allocator has, which
 * is most of a large file: C++ and Rust names, but for `new` and `delete`. */
static Name name_of(const FileSymbols *file, const ElfW(Sym) * symbol) {
    int type = ELF64_ST_TYPE(symbol->st_info);
    const char *text = type == STT_FUNC || type == STT_OBJECT ? file_symbol_name(file, symbol) : "";
    if (text[0] == '_' && (text[1] == 'R' || (text[1] == 'Z' && text[2] != 'n' && text[2] != 'd')))
        text = "";
    size_t size = strcspn(text, ".");
    return (Name){text, text[size] && strstr(text + size, ".cold") ? 0 : size};
}

/* What comes before `end`; its text is NULL if the name ends otherwise. */
static Name before(Name name, const char *end) {
    size_t size = strlen(end);
    return name.size >= size && memcmp(name.text + name.size - size, end, size) == 0
               ? (Name){name.text, name.size - size}
               : (Name){0};
}

static Name before_any(Name name, const char *const *ends) {
    Name found = {0};
    for (; *ends && name.size && !found.text; ends++) found = before(name, *ends);
    return found;
}

static bool is_function(const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* Some libraries keep a pointer that has the name of the function which they look for. */
static Name prefix_shown(const ElfW(Sym) * symbol, Name name, Family family) {
    Name prefix = before_any(name, families[family].signs);
    bool is_pointer = !is_function(symbol) && !before(name, "_message").text;
    return is_pointer ? (Name){0} : prefix;
}

unsigned built_in_families(const FileSymbols *file) {
    unsigned found = 0;
    for (const ElfW(Sym) *symbol = file->first; symbol < file->end; symbol++) {
        Name name = name_of(file, symbol);
        for (Family family = 0; name.size && family < FAMILIES; family++)
            found |= (prefix_shown(symbol, name, family).text != NULL) << family;
    }
    return found;
}

typedef struct {
    BuiltIn *allocator;
    const FileSymbols *file;
    Name prefixes[MOST_PREFIXES];
    int count;
    bool is_full;
} Search;

static bool has_prefix(const Search *search, Name prefix) {
    for (const Name *each = search->prefixes;
         prefix.text && each < search->prefixes + search->count; each++)
        if (each->size == prefix.size && memcmp(each->text, prefix.text, prefix.size) == 0)
            return true;
    return false;
}

/* From the first to the last of the functions that surely are jemalloc's. */
static CodeRange jemalloc_code(const FileSymbols *file) {
    const FamilyRow *family = &families[FAMILY_JEMALLOC];
    uintptr_t first = UINTPTR_MAX, last = 0;
    for (const ElfW(Sym) *symbol = file->first; symbol < file->end; symbol++) {
        Name name = is_function(symbol) ? name_of(file, symbol) : (Name){0};
        if (!before_any(name, family->signs).text && !before_any(name, family->inner).text)
            continue;
        if (symbol->st_value < first) first = symbol->st_value;
        if (symbol->st_value > last) last = symbol->st_value;
    }
    return last ? (CodeRange){first, last - first} : (CodeRange){0};
}

/* Some builds of jemalloc rename only the functions that libc has too. A program's own pool may
 * have such names as well, but lies elsewhere. */
static Name libc_prefix_shown(const Search *search, const ElfW(Sym) * symbol, Name name) {
    Name prefix = before(name, "posix_memalign");
    if (!prefix.text || before_any(prefix, (const char *[]){"mi_", "tc_", "__", NULL}).text)
        return (Name){0};
    CodeRange code = jemalloc_code(search->file);
    return code_holds(&code, (void *)symbol->st_value) ? prefix : (Name){0};
}

static void find_prefixes(Search *search, bool takes_libc_names) {
    BuiltIn *allocator = search->allocator;
    for (const ElfW(Sym) *symbol = search->file->first; symbol < search->file->end; symbol++) {
        Name name = name_of(search->file, symbol),
             prefix = prefix_shown(symbol, name, allocator->family);
        if (!prefix.text && allocator->family == FAMILY_JEMALLOC && is_function(symbol))
            prefix = libc_prefix_shown(search, symbol, name);
        if (prefix.text && !has_prefix(search, prefix) && search->count < MOST_PREFIXES)
            search->prefixes[search->count++] = prefix;
        allocator->defines_malloc |=
            takes_libc_names && is_function(symbol) && name.size && same_name(name.text, "malloc");
    }
}

static bool is_of_family(const EntryRow *row, Family family) {
    for (Family other = FAMILY_JEMALLOC + 1; other < FAMILIES; other++)
        if (strncmp(row->name, families[other].start, strlen(families[other].start)) == 0)
            return other == family;
    return family == FAMILY_JEMALLOC;
}

/* A compiler's copy of an entry may take other arguments, so it is none. */
static const EntryRow *row_for(const Search *search, Name name) {
    const BuiltIn *allocator = search->allocator;
    if (before_any(name, left_alone).text) return NULL;
    if (before_any(name, families[allocator->family].inner).text) return &inner_row;
    if (allocator->family == FAMILY_JEMALLOC && before(name, mapping_row.name).text)
        return &mapping_row;
    for (const EntryRow *row = rows; row < rows + COUNT(rows); row++) {
        Name prefix = before(name, row->name);
        if (!prefix.text) continue;
        bool is_libcs = !prefix.size && is_of_family(row, FAMILY_JEMALLOC);
        if ((is_libcs && allocator->defines_malloc) ||
            (is_of_family(row, allocator->family) && has_prefix(search, prefix)))
            return name.text[name.size] ? NULL : row;
    }
    return NULL;
}

static void add_entry(Search *search, const ElfW(Sym) * symbol, const EntryRow *row) {
    BuiltIn *allocator = search->allocator;
    for (uint32_t i = 0; i < allocator->count; i++)
        if (allocator->entries[i].symbol->st_value == symbol->st_value) return;
    if (!(search->is_full = allocator->count == MOST_ENTRIES))
        allocator->entries[allocator->count++] = (Entry){row, symbol, allocator};
}

static void note_helper(const Search *search, const ElfW(Sym) * symbol, Name name, const char *end,
                        PatchedFunction **helper) {
    if (has_prefix(search, before(name, end)) && !name.text[name.size] &&
        file_code_end(search->file, symbol))
        *helper = (PatchedFunction *)(search->file->bias + symbol->st_value);
}

static bool has_kind(const BuiltIn *allocator, EntryKind kind) {
    for (uint32_t i = 0; i < allocator->count; i++)
        if (allocator->entries[i].row->kind == kind) return true;
    return false;
}

static bool exports_all(const Search *search) {
    const FileSymbols *file = search->file;
    for (const char *const *end = families[search->allocator->family].seldom_used; *end; end++) {
        const ElfW(Sym) *symbol = file->first;
        while (symbol < file->end && !has_prefix(search, before(name_of(file, symbol), *end)))
            symbol++;
        if (symbol == file->end) return false;
    }
    return true;
}

const char *built_in_find_entries(BuiltIn *allocator, const FileSymbols *file,
                                  bool takes_libc_names) {
    Search search = {allocator, file};
    find_prefixes(&search, takes_libc_names);
    for (const ElfW(Sym) *symbol = file->first; symbol < file->end; symbol++) {
        Name name = is_function(symbol) ? name_of(file, symbol) : (Name){0};
        if (!name.size) continue;
        const EntryRow *row = row_for(&search, name);
        if (row) add_entry(&search, symbol, row);
        note_helper(&search, symbol, name, "mallctl", &allocator->control);
        note_helper(&search, symbol, name, "mi_heap_visit_blocks", &allocator->visit_blocks);
    }
    if (search.is_full) return "it has too many functions";
    bool lacks_some = !has_kind(allocator, ENTRY_MAKES) || !has_kind(allocator, ENTRY_FREES) ||
                      (has_kind(allocator, ENTRY_FREES_HEAP) && !allocator->visit_blocks) ||
                      (file->is_stripped && !exports_all(&search));
    return lacks_some ? "some of its functions have no symbols" : NULL;
}
