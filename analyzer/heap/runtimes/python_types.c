#include "heap/runtimes/python_types.h"

#include "base/format.h"

#include <string.h>

/* Byte offsets in a type. */
enum {
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_ITEM_SIZE = 40,
    TYPE_DESTRUCTOR = 48,
    TYPE_FLAGS = 168,
    TYPE_WEAK_LIST = 208,
    TYPE_MEMBERS = 240,
    TYPE_BASE = 256,
    TYPE_DICT_OFFSET = 288,
    LEAST_TYPE_SIZE = 400
};

enum {
    HAS_INLINE_VALUES = 1 << 2,
    HAS_MANAGED_WEAK_LIST = 1 << 3,
    HAS_MANAGED_DICT = 1 << 4,
    IS_CLASS = 1 << 9, /* made at run time, so that its objects count as references to it */
    IS_COLLECTED = 1 << 14,
    IS_METATYPE = 1U << 31
};

/* Before an object may lie the collector's header, and before that its dict and weak references. */
enum { COLLECTOR_HEADER = 16, MANAGED_HEADER = 16 };

/* A PyMemberDef, and the two kinds of member that hold an object. */
enum { MEMBER_KIND = 8, MEMBER_OFFSET = 16, MEMBER_SIZE = 40, OBJECT_OR_NONE = 6, OBJECT = 16 };

enum { LONGEST_NAME = 80, MOST_BASES = 64, MOST_DECLARED_SLOTS = 4096 };
/* Above the first count, a number may be an address. An immortal object has at least the second. */
enum { LOWEST_ADDRESS = 1 << 22, IMMORTAL = 1 << 30 };

static const struct {
    const char *name;
    PythonKind kind;
} kinds[] = {
    {"str", PYTHON_STR},
    {"tuple", PYTHON_TUPLE},
    {"list", PYTHON_LIST},
    {"dict", PYTHON_DICT},
    {"set", PYTHON_SET},
    {"frozenset", PYTHON_SET},
    {"collections.deque", PYTHON_DEQUE},
    {"type", PYTHON_TYPE},
    {"module", PYTHON_MODULE},
    {"code", PYTHON_CODE},
    {"function", PYTHON_FUNCTION},
    {"cell", PYTHON_CELL},
    {"frame", PYTHON_FRAME},
    {"generator", PYTHON_GENERATOR},
    {"coroutine", PYTHON_GENERATOR},
    {"async_generator", PYTHON_GENERATOR},
    {"BaseException", PYTHON_EXCEPTION},
    {"traceback", PYTHON_TRACEBACK},
    {"weakref", PYTHON_WEAK_REFERENCE},
    {"weakproxy", PYTHON_WEAK_REFERENCE},
    {"weakcallableproxy", PYTHON_WEAK_REFERENCE},
    {"weakref.ReferenceType", PYTHON_WEAK_REFERENCE},
    {"weakref.ProxyType", PYTHON_WEAK_REFERENCE},
    {"weakref.CallableProxyType", PYTHON_WEAK_REFERENCE},
    {"functools._lru_cache_wrapper", PYTHON_CACHE},
    {"functools._lru_list_elem", PYTHON_CACHE_LINK},
};

static void free_type(void *data) {
    PythonType *type = data;
    if (type->variants) g_hash_table_unref(type->variants);
    g_free(type);
}

void python_types_begin(PythonHeap *heap) {
    heap->types = g_hash_table_new_full(NULL, NULL, NULL, free_type);
}

/* Valid as long as `text` results are. */
static const char *c_text(const PythonHeap *heap, uint64_t address) {
    char bytes[LONGEST_NAME] = "";
    for (int i = 0; i + 1 < LONGEST_NAME; i++)
        if (!(bytes[i] = (char)pages_number(heap->pages, address + i, 1))) break;
    return text("%s", bytes);
}

static uint64_t base_of(const PythonHeap *heap, uint64_t type) {
    return python_field(heap, type, TYPE_BASE);
}

/* A type's own type is a subclass of `type`, whose type is itself. */
static bool is_type(const PythonHeap *heap, uint64_t address) {
    for (int depth = 0; depth < MOST_BASES; depth++) {
        uint64_t metatype = python_field(heap, address, OBJECT_TYPE);
        if (metatype % 8 || !(python_field(heap, metatype, TYPE_FLAGS) & IS_METATYPE)) return false;
        if (metatype == address) return true;
        address = metatype;
    }
    return false;
}

static const char *file_of_destructor(const PythonHeap *heap, uint64_t type) {
    const Area *area =
        memory_area_at(heap->graph->space.areas, python_field(heap, type, TYPE_DESTRUCTOR));
    return area ? area->path : "";
}

/* Notes what one of its bases, or the type itself, adds. `object` is the last base. */
static void read_base(const PythonHeap *heap, PythonType *type, uint64_t base, uint64_t object) {
    uint64_t flags = python_field(heap, base, TYPE_FLAGS),
             size = python_field(heap, base, TYPE_BASIC_SIZE);
    const char *file = file_of_destructor(heap, base);
    /* The shim stands in for the destructor of code objects. */
    bool is_standard = file == file_of_destructor(heap, object) || strstr(file, "/lib-dynload/") ||
                       g_str_has_prefix(base_name(file), "libseep.so");
    if (base == type->address) type->is_standard = is_standard && !(flags & IS_CLASS);
    const char *name = c_text(heap, python_field(heap, base, TYPE_NAME));
    /* A class of the user's may have any name, but none with a dot. */
    for (size_t i = 0; is_standard && i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(name, kinds[i].name) && (!(flags & IS_CLASS) || strchr(name, '.')))
            type->kind = kinds[i].kind, type->is_derived = base != type->address;

    /* A cache shows its links' references to the collector as its own. */
    bool is_trusted = (is_standard && flags & IS_COLLECTED) || type->kind == PYTHON_CACHE_LINK;
    uint64_t inherited = python_field(heap, base_of(heap, base), TYPE_BASIC_SIZE);
    if (is_trusted || size <= inherited) return;
    if (!type->extension.to) {
        type->extension.to = MIN((type->object_offset + size) / 8, MOST_SLOTS);
        type->extension.is_uncollected = !(flags & IS_COLLECTED);
    }
    type->extension.from = MIN((type->object_offset + inherited) / 8, MOST_SLOTS);
}

static PythonType read_type(const PythonHeap *heap, uint64_t address) {
    TEXT_SCOPE;
    if (!is_type(heap, address)) return (PythonType){0};
    const char *name = c_text(heap, python_field(heap, address, TYPE_NAME)),
               *dot = strrchr(name, '.');
    uint64_t flags = python_field(heap, address, TYPE_FLAGS);
    int minor = heap->objects->minor, header = heap->header;
    PythonType type = {address,
                       *name ? intern_text(dot && dot[1] ? dot + 1 : name, -1) : NULL,
                       .basic_size = python_field(heap, address, TYPE_BASIC_SIZE),
                       .has_items = python_field(heap, address, TYPE_ITEM_SIZE),
                       .has_managed_dict = minor >= 11 && flags & HAS_MANAGED_DICT,
                       .has_inline_values = minor >= 13 && flags & HAS_INLINE_VALUES};
    type.quark = g_quark_from_static_string(type.name);
    int collector = flags & IS_COLLECTED && !header ? COLLECTOR_HEADER : 0;
    bool is_managed = type.has_managed_dict || (minor >= 12 && flags & HAS_MANAGED_WEAK_LIST);
    type.object_offset = collector + (is_managed ? MANAGED_HEADER : 0);
    int64_t dict = (int64_t)python_field(heap, address, TYPE_DICT_OFFSET);
    type.dict_offset = type.has_managed_dict ? -collector - 8 : (int)CLAMP(dict, 0, G_MAXINT);

    uint64_t bases[MOST_BASES];
    int count = 0;
    for (uint64_t base = address; base && count < MOST_BASES; base = base_of(heap, base))
        bases[count++] = base;
    for (int i = 0; i + 1 < count; i++) read_base(heap, &type, bases[i], bases[count - 1]);
    return type;
}

static PythonType *type_at(const PythonHeap *heap, uint64_t address) {
    if (address < LOWEST_ADDRESS || address % 8) return NULL;
    PythonType *type = g_hash_table_lookup(heap->types, GSIZE_TO_POINTER(address));
    if (type) return type->name ? type : NULL;
    /* A class is a large block. Most other pointers are to small ones. */
    uint32_t found = graph_host_block(heap->graph, address);
    const Block *block = found == NO_BLOCK ? NULL : &AT(Block, heap->graph->blocks, found);
    if (block ? block->start + block->size - address < LEAST_TYPE_SIZE
              : !memory_area_at(heap->graph->space.areas, address))
        return NULL;
    PythonType read = read_type(heap, address);
    g_hash_table_insert(heap->types, GSIZE_TO_POINTER(address),
                        type = g_memdup2(&read, sizeof read));
    return type->name ? type : NULL;
}

PythonType *python_type_of(const PythonHeap *heap, uint64_t object) {
    return object % 8 ? NULL : type_at(heap, python_field(heap, object, OBJECT_TYPE));
}

/* Negative for what cannot be a count: an array of pointers to types looks like an object too. */
static int64_t references_of(const PythonHeap *heap, uint64_t object) {
    enum { OWN_THREAD = 12, OTHER_THREADS = 16, OTHER_THREADS_SHIFT = 2 };
    if (heap->header)
        return pages_number(heap->pages, object + OWN_THREAD, 4) +
               ((int64_t)python_word(heap, object + OTHER_THREADS) >> OTHER_THREADS_SHIFT);
    uint64_t word = python_word(heap, object); /* its top 16 bits may be flags */
    bool is_address =
        word >> 32 & UINT16_MAX || (word >= LOWEST_ADDRESS && python_type_of(heap, word));
    return is_address ? -1 : (int64_t)(uint32_t)word;
}

/* A free-threaded build stops counting the references to some objects, such as functions. */
static bool is_left_to_collector(const PythonHeap *heap, uint64_t object) {
    enum { COLLECTOR_BITS = 11, IS_DEFERRED = 1 << 6 };
    return heap->header && pages_number(heap->pages, object + COLLECTOR_BITS, 1) & IS_DEFERRED;
}

PythonType *python_identify(const PythonHeap *heap, uint32_t index) {
    Block *block = &AT(Block, heap->graph->blocks, index);
    for (int offset = 0; offset <= COLLECTOR_HEADER + MANAGED_HEADER; offset += COLLECTOR_HEADER) {
        if (block->size < (uint64_t)offset + heap->header + OBJECT_HEAD) break;
        PythonType *type = python_type_of(heap, block->start + offset);
        int64_t references =
            type && type->object_offset == offset ? references_of(heap, block->start + offset) : -1;
        if (references < 0) continue;
        block->type = type->quark;
        block->is_frame = type->kind == PYTHON_FRAME || type->kind == PYTHON_GENERATOR;
        block->is_dead = !references;
        block->is_spare = block->is_dead && type->is_standard;
        /* A free list may link its objects by their first byte. */
        block->object_offset = block->is_dead ? 0 : offset;
        graph_contents(heap->graph, index)->references =
            is_left_to_collector(heap, block->start + offset) ? UNCOUNTED
            : references < IMMORTAL                           ? references
                                                              : 0;
        return type;
    }
    return NULL;
}

static void declare(GPtrArray *names, const PythonType *type, int64_t offset, const char *name) {
    uint64_t slot = (type->object_offset + offset) / 8;
    if (offset && slot < names->len) names->pdata[slot] = (char *)name;
}

GPtrArray *python_declared_slots(const PythonHeap *heap, const PythonType *type) {
    TEXT_SCOPE;
    GPtrArray *names = g_ptr_array_new();
    int head = type->object_offset + heap->header + OBJECT_HEAD;
    g_ptr_array_set_size(names, CLAMP((int)((type->object_offset + type->basic_size) / 8), head / 8,
                                      MOST_DECLARED_SLOTS));
    for (int i = 0; i < head / 8; i++) names->pdata[i] = (char *)SLOT_IGNORED;
    uint64_t base = type->address;
    for (int depth = 0; base && depth < MOST_BASES; depth++, base = base_of(heap, base)) {
        uint64_t member = python_field(heap, base, TYPE_MEMBERS);
        for (guint i = 0; member && python_word(heap, member) && i < MOST_DECLARED_SLOTS;
             i++, member += MEMBER_SIZE) {
            uint32_t kind = pages_number(heap->pages, member + MEMBER_KIND, 4);
            if (kind == OBJECT || kind == OBJECT_OR_NONE)
                declare(names, type, (int64_t)python_word(heap, member + MEMBER_OFFSET),
                        intern_text(text(".%s", c_text(heap, python_word(heap, member))), -1));
        }
    }
    if (python_field(heap, type->address, TYPE_FLAGS) & IS_CLASS)
        declare(names, type, heap->header + OBJECT_TYPE, g_intern_string(".__class__"));
    declare(names, type, type->dict_offset, "");
    declare(names, type, (int64_t)python_field(heap, type->address, TYPE_WEAK_LIST), SLOT_IGNORED);
    return names;
}

uint64_t python_dict_of(const PythonHeap *heap, uint64_t object) {
    const PythonType *type = python_type_of(heap, object);
    uint64_t dict = type && type->dict_offset ? python_word(heap, object + type->dict_offset) : 0;
    return python_is(heap, dict, PYTHON_DICT) ? dict : 0;
}
