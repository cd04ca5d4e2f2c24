#include "runtimes/python_types.h"

#include "base/format.h"

#include <string.h>

/* Word indexes in builds with the GIL; free-threaded builds have two more words in front. */
enum {
    TYPE_WORD = 1,
    NAME_WORD = 3,
    FLAGS_WORD = 21,
    FREE_THREADED_EXTRA = 2,
    HAS_COLLECTOR_HEADER = 1 << 14,
    IS_METATYPE = 1U << 31
};

typedef struct {
    const char *name; /* NULL if the address holds no type */
    int extra;
    bool collected, is_weak, is_frame;
} Type;

struct PythonTypes {
    const Graph *graph;
    GHashTable *by_address;
};

PythonTypes *python_types_new(const Graph *graph) {
    return g_memdup2(&(PythonTypes){graph, g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                     sizeof(PythonTypes));
}

void python_types_free(PythonTypes *types) {
    g_hash_table_unref(types->by_address);
    g_free(types);
}

/* A type's own type is a subclass of `type`, whose type is itself. */
static Type read_type(int pid, uint64_t address, int extra) {
    uint64_t words[FLAGS_WORD + FREE_THREADED_EXTRA + 1], meta[G_N_ELEMENTS(words)], top;
    char name[80] = "";
    if (!memory_read(pid, address, words, sizeof words) ||
        !memory_read(pid, words[TYPE_WORD + extra], meta, sizeof meta) ||
        !(meta[FLAGS_WORD + extra] & IS_METATYPE))
        return (Type){0};
    top = meta[TYPE_WORD + extra];
    for (int depth = 0;
         depth < 4 && memory_read(pid, top, meta, sizeof meta) && meta[TYPE_WORD + extra] != top;
         depth++)
        top = meta[TYPE_WORD + extra];
    if (meta[TYPE_WORD + extra] != top || !(meta[FLAGS_WORD + extra] & IS_METATYPE))
        return (Type){0};
    uint64_t text_at = words[NAME_WORD + extra];
    if (!memory_read(pid, text_at, name, sizeof name - 1))
        memory_read(pid, text_at, name, MIN(sizeof name - 1, 4096 - text_at % 4096));
    const char *dot = strrchr(name, '.');
    return (Type){*name ? intern_text(dot && dot[1] ? dot + 1 : name, -1) : NULL, extra,
                  words[FLAGS_WORD + extra] & HAS_COLLECTOR_HEADER};
}

static bool is_weak_reference(const char *type) {
    return g_str_has_prefix(type, "weak") || g_str_equal(type, "ReferenceType") ||
           g_str_has_suffix(type, "ProxyType");
}

static const Type *type_at(PythonTypes *types, uint64_t address) {
    Type *type = g_hash_table_lookup(types->by_address, GSIZE_TO_POINTER(address));
    if (type) return type;
    const Area *area = address % 8 ? NULL : memory_area_at(types->graph->areas, address);
    if (!area || !area->readable) return NULL;
    /* A type made at run time is a large block. Most other pointers are to small ones. */
    uint32_t block = graph_host_block((Graph *)types->graph, address);
    const Block *holder = block == NO_BLOCK ? NULL : &AT(Block, types->graph->blocks, block);
    if (holder && holder->start + holder->size - address < 8UL * FLAGS_WORD * 2) return NULL;
    Type read = read_type(types->graph->pid, address, 0);
    if (!read.name) read = read_type(types->graph->pid, address, FREE_THREADED_EXTRA);
    read.is_weak = read.name && is_weak_reference(read.name);
    read.is_frame = read.name && g_str_equal(read.name, "frame");
    g_hash_table_insert(types->by_address, GSIZE_TO_POINTER(address),
                        type = g_memdup2(&read, sizeof read));
    return type;
}

void python_types_identify(PythonTypes *types, Block *block, const uint64_t *words, size_t count) {
    /* Before the object there may be the collector's two words, and two for a managed dict. */
    for (size_t at = TYPE_WORD; at < MIN(count, 6); at += 2) {
        const Type *type = type_at(types, words[at]);
        if (!type || !type->name || at < (size_t)TYPE_WORD + type->extra) continue;
        size_t start = at - TYPE_WORD - type->extra;
        /* An array of types looks alike, and so does a dict whose keys are their addresses. But
         * these bits of a reference count are clear, even where the others are flags. */
        if (!type->extra && words[start] >> 32 & UINT16_MAX) continue;
        if (!type->extra && type->collected != (start > 0)) continue;
        block->type = type->name;
        block->is_weak = type->is_weak;
        block->is_frame = type->is_frame;
        block->head_words = TYPE_WORD + 1 + type->extra;
        block->is_dead = !type->extra && !words[start];
        /* A free list may link its objects by their first byte. */
        block->object_offset = block->is_dead ? 0 : start * 8;
        return;
    }
}
