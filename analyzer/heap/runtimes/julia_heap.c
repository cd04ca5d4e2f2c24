#include "heap/runtimes/julia_heap.h"

#include "base/format.h"
#include "process/memory.h"

#include <string.h>

static const JuliaRelease releases[] = {
    {"1.10", .binding_value = 0, .binding_name = 1},
    {"1.12", .has_memory = true, .binding_value = 1, .binding_name = 0, .binding_partitions = 2},
};

/* The word before an object is its type, with the collector's flags. The commonest types have a
 * small number there in place of an address. */
enum { TAG_FLAGS = 15, SMALL_TAGS_END = 64 << 4, DATATYPE_TAG = 2 << 4 };

/* In words. */
enum { TYPE_NAME = 0, TYPE_PARAMETERS = 2, TYPE_LAYOUT = 5, NAME_SYMBOL = 0, NAME_MODULE = 1 };
enum { MODULE_NAME = 0, MODULE_BINDINGS = 2, REFERENCE_NAME = 1, SYMBOL_TEXT = 3 };
enum { LIST_LENGTH = 0, LIST_FIRST = 1, PARTITION_VALUE = 0 };
enum { ARRAY_DATA = 0, ARRAY_LENGTH = 1, ARRAY_FLAGS = 2, MEMORY_LENGTH = 0, MEMORY_DATA = 1 };
enum { ARRAY_OF_POINTERS = 1 << 12, ARRAY_HAS_POINTERS = 1 << 13 };

enum { LONGEST_NAME = 128, MOST_FIELDS = 1 << 16 };

/* A description of each field follows, and then the place of each pointer. */
typedef struct {
    uint32_t size, fields, pointers;
    int32_t first_pointer;
    uint16_t alignment;
    uint16_t has_padding : 1, width : 2, is_boxed : 1;
} Layout;
enum { FOREIGN_WIDTH = 3 };

struct JuliaHeap {
    Pages *pages;
    const JuliaRelease *release;
    uint64_t small_types;
    GHashTable *types; /* JuliaType or NULL, by address */
    GArray *one_pointer;
};

const JuliaRelease *julia_release(const char *version) {
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        size_t length = strlen(releases[i].version);
        if (g_str_has_prefix(version, releases[i].version) && !g_ascii_isdigit(version[length]))
            return &releases[i];
    }
    return NULL;
}

static void free_type(void *type) {
    if (type) g_array_unref(((JuliaType *)type)->pointers);
    g_free(type);
}

JuliaHeap *julia_heap_new(Pages *pages, const JuliaRelease *release, uint64_t small_types) {
    JuliaHeap *heap = g_new0(JuliaHeap, 1);
    heap->pages = pages, heap->release = release, heap->small_types = small_types;
    heap->types = g_hash_table_new_full(NULL, NULL, NULL, free_type);
    heap->one_pointer = ARRAY_OF(uint32_t);
    APPEND(uint32_t, heap->one_pointer, 0);
    return heap;
}

void julia_heap_free(JuliaHeap *heap) {
    g_hash_table_unref(heap->types);
    g_array_unref(heap->one_pointer);
    g_free(heap->pages);
    g_free(heap);
}

uint64_t julia_word(JuliaHeap *heap, uint64_t address, int64_t index) {
    return address < CACHED_PAGE ? 0 : pages_word(heap->pages, address + 8 * index);
}

static const char *symbol_text(JuliaHeap *heap, uint64_t symbol) {
    uint64_t words[LONGEST_NAME / 8];
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        words[i] = julia_word(heap, symbol, SYMBOL_TEXT + (int64_t)i);
    return intern_text((char *)words, (gssize)strnlen((char *)words, sizeof words));
}

static bool is_type(JuliaHeap *heap, uint64_t address) {
    return (julia_word(heap, address, -1) & ~(uint64_t)TAG_FLAGS) == DATATYPE_TAG;
}

static const char *bare_name(JuliaHeap *heap, uint64_t type) {
    return symbol_text(heap, julia_word(heap, julia_word(heap, type, TYPE_NAME), NAME_SYMBOL));
}

static JuliaKind kind_of(JuliaHeap *heap, uint64_t type) {
    uint64_t module = julia_word(heap, julia_word(heap, type, TYPE_NAME), NAME_MODULE);
    if (!g_str_equal(symbol_text(heap, julia_word(heap, module, MODULE_NAME)), "Core"))
        return JULIA_PLAIN;
    static const char *const code[] = {"DataType", "UnionAll",       "Union",        "TypeName",
                                       "Method",   "MethodInstance", "MethodTable",  "MethodCache",
                                       "Binding",  "CodeInstance",   "SimpleVector", "WeakRef",
                                       NULL};
    const char *name = bare_name(heap, type);
    if (g_str_equal(name, "Array") && !heap->release->has_memory) return JULIA_ARRAY;
    if (g_str_equal(name, "GenericMemory")) return JULIA_MEMORY;
    if (g_str_equal(name, "Module")) return JULIA_MODULE;
    return g_strv_contains(code, name) ? JULIA_CODE : JULIA_PLAIN;
}

static void read_layout(const JuliaHeap *heap, uint64_t address, JuliaType *type) {
    Layout layout;
    if (!memory_read(heap->pages->memory, address, &layout, sizeof layout)) return;
    type->size = layout.size;
    if (type->kind == JULIA_MEMORY && layout.is_boxed) {
        APPEND(uint32_t, type->pointers, 0);
        return;
    }
    bool is_opaque = !layout.fields && type->kind != JULIA_MEMORY;
    if (is_opaque || layout.width == FOREIGN_WIDTH || layout.pointers > MOST_FIELDS) return;
    size_t width = 1UL << layout.width;
    g_autofree char *places = g_malloc(layout.pointers * width + 1);
    if (!memory_read(heap->pages->memory, address + sizeof layout + 2 * width * layout.fields,
                     places, layout.pointers * width))
        return;
    for (uint32_t i = 0; i < layout.pointers; i++) {
        uint32_t place = 0;
        memcpy(&place, places + i * width, width);
        g_array_append_val(type->pointers, place);
    }
}

static JuliaType *read_type(JuliaHeap *heap, uint64_t address) {
    if (!is_type(heap, address)) return NULL;
    TEXT_SCOPE;
    JuliaType type = {bare_name(heap, address), kind_of(heap, address),
                      .pointers = ARRAY_OF(uint32_t)};
    read_layout(heap, julia_word(heap, address, TYPE_LAYOUT), &type);
    uint64_t parameters = julia_word(heap, address, TYPE_PARAMETERS);
    uint64_t first =
        julia_word(heap, parameters, LIST_LENGTH) ? julia_word(heap, parameters, LIST_FIRST) : 0;
    if (g_str_equal(type.name, "Array") && is_type(heap, first))
        type.element = first,
        type.name = g_intern_string(text("Array{%s}", bare_name(heap, first)));
    return g_memdup2(&type, sizeof type);
}

static const JuliaType *type_at(JuliaHeap *heap, uint64_t address) {
    void *type;
    if (!g_hash_table_lookup_extended(heap->types, GSIZE_TO_POINTER(address), NULL, &type))
        g_hash_table_insert(heap->types, GSIZE_TO_POINTER(address),
                            type = read_type(heap, address));
    return type;
}

const JuliaType *julia_type_of(JuliaHeap *heap, uint64_t object) {
    uint64_t tag = object % 8 ? 0 : julia_word(heap, object, -1) & ~(uint64_t)TAG_FLAGS;
    if (tag && tag < SMALL_TAGS_END) tag = julia_word(heap, heap->small_types, (int64_t)tag / 8);
    return tag ? type_at(heap, tag) : NULL;
}

JuliaElements julia_elements(JuliaHeap *heap, uint64_t object, const JuliaType *type) {
    if (type->kind == JULIA_MEMORY)
        return (JuliaElements){julia_word(heap, object, MEMORY_DATA),
                               julia_word(heap, object, MEMORY_LENGTH), type->size,
                               type->pointers->len ? type->pointers : NULL};
    uint64_t flags = julia_word(heap, object, ARRAY_FLAGS);
    const JuliaType *element = flags & ARRAY_HAS_POINTERS ? type_at(heap, type->element) : NULL;
    return (JuliaElements){julia_word(heap, object, ARRAY_DATA),
                           julia_word(heap, object, ARRAY_LENGTH), (uint16_t)(flags >> 16),
                           flags & ARRAY_OF_POINTERS ? heap->one_pointer
                           : element                 ? element->pointers
                                                     : NULL};
}

GArray *julia_globals(JuliaHeap *heap, uint64_t module) {
    TEXT_SCOPE;
    const JuliaRelease *release = heap->release;
    GArray *globals = ARRAY_OF(JuliaGlobal);
    const char *module_name = symbol_text(heap, julia_word(heap, module, MODULE_NAME));
    uint64_t bindings = julia_word(heap, module, MODULE_BINDINGS);
    for (uint64_t i = 0; i < MIN(julia_word(heap, bindings, LIST_LENGTH), MOST_FIELDS); i++) {
        uint64_t binding = julia_word(heap, bindings, LIST_FIRST + (int64_t)i);
        const JuliaType *type = julia_type_of(heap, binding);
        if (!type || !g_str_equal(type->name, "Binding")) continue;
        uint64_t value = julia_word(heap, binding, release->binding_value);
        if (!value && release->binding_partitions)
            value = julia_word(heap, julia_word(heap, binding, release->binding_partitions),
                               PARTITION_VALUE);
        type = julia_type_of(heap, value);
        /* A function has no fields, and most globals are functions. */
        if (!type || type->kind == JULIA_CODE ||
            (type->kind == JULIA_PLAIN && !type->size && !g_str_equal(type->name, "String")))
            continue;
        uint64_t reference = julia_word(heap, binding, release->binding_name);
        const char *name = symbol_text(heap, julia_word(heap, reference, REFERENCE_NAME));
        APPEND(JuliaGlobal, globals, g_intern_string(text("%s.%s", module_name, name)), value);
    }
    return globals;
}
