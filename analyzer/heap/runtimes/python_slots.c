/* A *namespace* is a dict that holds attributes or global variables. Only the keys of those are
 * read.
 */
#include "heap/runtimes/python_slots.h"

#include "base/paths.h"
#include "heap/runtimes/python_names.h"
#include "heap/runtimes/python_types.h"

/* Byte offsets in the interpreter's own objects. */
enum {
    LIST_ITEMS = 24,
    CELL_VALUE = 16,
    FRAME_POINTER = 24,
    EXCEPTION_ARGUMENTS = 24,
    NEXT_TRACEBACK = 16
};
enum { SET_TABLE = 40, SET_SMALL_TABLE = 64, SET_SMALL_ENTRIES = 8 };
enum { WEAK_TARGET = 16, WEAK_PREVIOUS = 40, WEAK_NEXT = 48 };
enum {
    DEQUE_FIRST = 24,
    DEQUE_LAST = 32,
    DEQUE_FIRST_INDEX = 40,
    DEQUE_LAST_INDEX = 48,
    DEQUE_BOUND = 64,
    DEQUE_BLOCK_ITEMS = 64
};
enum { CACHE_DICT = 72, CACHE_BOUND = 96 };

/* A bound of more than so many times the entries so far is as good as none. */
enum { FARTHEST_BOUND = 1000 };

/* A namespace with more names than this is used as a table, and its keys are data. */
enum { MOST_ATTRIBUTES = 1024 };

typedef struct {
    const PythonHeap *heap;
    bool *is_owned;     /* for each block: it is storage, and no object */
    GArray *dicts;      /* their blocks, which wait until all namespaces are known */
    GHashTable *values; /* Slots for the values of attributes, by the table of their shared keys */
    const Slots *items, *set_entries, *entries[4]; /* the last by the words in an entry */
    GPtrArray *names;                              /* of the Slots that are being made */
} Reader;

static const char ITEM[] = PATH_ITEM;

static void add(Reader *reader, const char *name) { g_ptr_array_add(reader->names, (char *)name); }

static const Slots *finish(Reader *reader, guint period, ExtensionSlots extension) {
    const Slots *slots = slots_new(reader->heap->graph->slots, reader->names, period, extension);
    g_ptr_array_set_size(reader->names, 0);
    return slots;
}

/* Ends the Slots with one that stands for all the rest. */
static const Slots *finish_with(Reader *reader, const char *rest) {
    add(reader, rest);
    return finish(reader, 1, (ExtensionSlots){0});
}

static const Slots *repeating(Reader *reader, guint count, const char *const *names) {
    for (guint i = 0; i < count; i++) add(reader, names[i]);
    return finish(reader, count, (ExtensionSlots){0});
}

/* ---- Storage ---- */

/* `words` from `address` on are an object's storage, whatever they look like. */
static void own(Reader *reader, uint64_t address, uint64_t words, const Slots *slots) {
    Graph *graph = reader->heap->graph;
    uint32_t index = graph_host_block(graph, address);
    Block *block = index == NO_BLOCK ? NULL : &AT(Block, graph->blocks, index);
    if (!block || !block->in_object_heap) return;
    uint64_t first = (address - block->start) / 8;
    *graph_contents(graph, index) =
        (Contents){slots, .first_word = first,
                   MIN(MIN(first + MIN(words, block->size), block->size / 8), MOST_WORDS), true};
    reader->is_owned[index] = true;
    block->type = 0, block->object_offset = 0,
    block->is_dead = block->is_spare = block->is_frame = false;
}

/* If `object` is of the interpreter's own type `kind`, it becomes a part of its holder. */
static Contents *absorb(Reader *reader, uint64_t object, PythonKind kind) {
    Graph *graph = reader->heap->graph;
    const PythonType *type = python_type_of(reader->heap, object);
    uint32_t index = type && type->kind == kind && !type->is_derived
                         ? graph_host_block(graph, object)
                         : NO_BLOCK;
    if (index == NO_BLOCK) return NULL;
    graph_contents(graph, index)->is_storage = true;
    return graph_contents(graph, index);
}

static void add_shared_attributes(Reader *reader, uint64_t table) {
    PythonKeys keys = python_keys(reader->heap, table);
    for (uint64_t i = 0; i < keys.count && keys.count <= MOST_ATTRIBUTES; i++)
        add(reader, python_attribute(reader->heap, python_key(reader->heap, keys, i)));
}

static void own_attribute_values(Reader *reader, uint64_t values, uint64_t table) {
    const Slots *slots = g_hash_table_lookup(reader->values, GSIZE_TO_POINTER(table));
    if (!slots) {
        add_shared_attributes(reader, table);
        slots = finish_with(reader, NULL);
        g_hash_table_insert(reader->values, GSIZE_TO_POINTER(table), (void *)slots);
    }
    own(reader, values, UINT32_MAX, slots);
}

static const Slots *namespace_entries(Reader *reader, PythonKeys keys) {
    const char *some = g_intern_static_string(SOME_ATTRIBUTE);
    uint64_t named = keys.count <= MOST_ATTRIBUTES ? keys.count : 0;
    for (uint64_t i = 0; i <= named; i++) {
        if (keys.words_each == 3) add(reader, SLOT_IGNORED);
        add(reader, some);
        add(reader,
            i < named ? python_attribute(reader->heap, python_key(reader->heap, keys, i)) : some);
    }
    return finish(reader, keys.words_each, (ExtensionSlots){0});
}

/* The instances of a class share one table of keys, and each has an array of values. */
static void read_dict(Reader *reader, uint32_t index) {
    const PythonHeap *heap = reader->heap;
    const Block *block = &AT(Block, heap->graph->blocks, index);
    if (!block->type) return;
    uint64_t dict = block->start + block->object_offset,
             table = python_field(heap, dict, DICT_KEYS),
             values = python_field(heap, dict, DICT_VALUES);
    bool is_namespace = graph_contents(heap->graph, index)->is_storage;
    PythonKeys keys = python_keys(heap, table);
    if (!keys.entries) return;
    own(reader, keys.entries, keys.count * keys.words_each,
        is_namespace && !values ? namespace_entries(reader, keys)
                                : reader->entries[keys.words_each]);
    /* From 3.13 the array has a word in front, and may lie inside the instance. */
    if (!values || (heap->objects->minor >= 13 && pages_number(heap->pages, values + 2, 1))) return;
    if (heap->objects->minor >= 13) values += 8;
    if (is_namespace)
        own_attribute_values(reader, values, table);
    else
        own(reader, values, keys.count, reader->items);
}

/* A deque's blocks have a link on each side of their items. */
static void read_deque(Reader *reader, uint64_t deque) {
    const PythonHeap *heap = reader->heap;
    uint64_t at = python_field(heap, deque, DEQUE_FIRST),
             last = python_field(heap, deque, DEQUE_LAST);
    int64_t from = (int64_t)python_field(heap, deque, DEQUE_FIRST_INDEX);
    uint64_t most = MIN(python_field(heap, deque, OBJECT_SIZE) / DEQUE_BLOCK_ITEMS + 2,
                        heap->graph->host_count);
    for (; at && most; most--, from = 0) {
        int64_t to =
            at == last ? (int64_t)python_field(heap, deque, DEQUE_LAST_INDEX) : DEQUE_BLOCK_ITEMS;
        add(reader, SLOT_IGNORED);
        for (int64_t i = 0; i < DEQUE_BLOCK_ITEMS; i++)
            add(reader, i >= from && i <= to ? ITEM : SLOT_IGNORED);
        own(reader, at, DEQUE_BLOCK_ITEMS + 2, finish_with(reader, at == last ? SLOT_IGNORED : ""));
        at = at == last ? 0 : python_word(heap, at + 8UL * (DEQUE_BLOCK_ITEMS + 1));
    }
}

static void read_function(Reader *reader, uint64_t function) {
    const PythonHeap *heap = reader->heap;
    const ObjectLayout *layout = heap->objects;
    absorb(reader, python_field(heap, function, layout->function_globals), PYTHON_DICT);
    uint64_t closure = python_field(heap, function, layout->function_closure);
    Contents *cells = absorb(reader, closure, PYTHON_TUPLE);
    if (!cells) return;
    int before = python_type_of(heap, closure)->object_offset + heap->header + layout->tuple_items;
    for (int i = 0; i < before / 8; i++) add(reader, SLOT_IGNORED);
    python_add_free_variables(heap, python_field(heap, function, layout->function_code),
                              reader->names);
    cells->slots = finish_with(reader, NULL);
}

/* A dict's and a deque's count of entries are in the same place. `bound` is -1 for none. */
static void note_bound(const PythonHeap *heap, uint64_t container, uint64_t bound) {
    uint32_t index = graph_host_block(heap->graph, container);
    uint64_t entries = python_field(heap, container, OBJECT_SIZE);
    if (index != NO_BLOCK && entries <= bound && bound / FARTHEST_BOUND < entries)
        graph_contents(heap->graph, index)->bound = entries < bound ? BOUND_AHEAD : BOUND_REACHED;
}

static void read_storage(Reader *reader, uint32_t index, const PythonType *type, uint64_t object) {
    const PythonHeap *heap = reader->heap;
    uint64_t dict = type->dict_offset ? python_word(heap, object + type->dict_offset) : 0;
    absorb(reader, dict, PYTHON_DICT);
    /* Until its dict is asked for, an instance has only the values: 3.11 beside the dict's slot,
     * and 3.12 in it, less one. */
    int minor = type->has_managed_dict ? heap->objects->minor : 0;
    uint64_t values = minor == 11               ? python_word(heap, object + type->dict_offset - 8)
                      : minor == 12 && dict & 1 ? dict + 1
                                                : 0;
    if (values)
        own_attribute_values(reader, values,
                             python_field(heap, type->address, heap->objects->shared_keys));

    switch (type->kind) {
    case PYTHON_DICT: g_array_append_val(reader->dicts, index); break;
    case PYTHON_DEQUE:
        read_deque(reader, object);
        note_bound(heap, object, python_field(heap, object, DEQUE_BOUND));
        break;
    case PYTHON_CACHE:
        if (python_is(heap, python_field(heap, object, CACHE_DICT), PYTHON_DICT))
            note_bound(heap, python_field(heap, object, CACHE_DICT),
                       python_field(heap, object, CACHE_BOUND));
        break;
    case PYTHON_FUNCTION: read_function(reader, object); break;
    case PYTHON_CELL: absorb(reader, object, PYTHON_CELL); break;
    case PYTHON_LIST:
        own(reader, python_field(heap, object, LIST_ITEMS), python_field(heap, object, OBJECT_SIZE),
            reader->items);
        break;
    case PYTHON_SET:
        if (python_field(heap, object, SET_TABLE) != object + heap->header + SET_SMALL_TABLE)
            own(reader, python_field(heap, object, SET_TABLE), UINT32_MAX, reader->set_entries);
        break;
    default: break;
    }
}

/* ---- The objects themselves ---- */

/* Where a frame's fields are within an object; 0 if it has none now. */
static int frame_offset(const PythonHeap *heap, const PythonType *type, uint64_t object) {
    const ObjectLayout *layout = heap->objects;
    if (type->kind == PYTHON_FRAME)
        return python_field(heap, object, FRAME_POINTER) ==
                       object + heap->header + layout->frame_data
                   ? heap->header + layout->frame_data
                   : 0;
    bool has_ended =
        (int8_t)pages_number(heap->pages, object + heap->header + layout->generator_state, 1) >
        layout->executing;
    return has_ended ? 0 : heap->header + layout->generator_frame;
}

/* What an object's slots depend on besides its type; 0 for most. */
static uint64_t variant_of(const PythonHeap *heap, const PythonType *type, uint64_t object) {
    if (type->kind == PYTHON_SET)
        return python_field(heap, object, SET_TABLE) == object + heap->header + SET_SMALL_TABLE;
    if (type->has_inline_values) /* whether they are still in use */
        return !pages_number(heap->pages, object + type->basic_size + 3, 1);
    if (heap->objects->minor < 11)
        return type->kind == PYTHON_FRAME ? python_frame_code(heap, object) : 0;
    int frame = type->kind == PYTHON_FRAME || type->kind == PYTHON_GENERATOR
                    ? frame_offset(heap, type, object)
                    : 0;
    return frame ? python_frame_code(heap, object + frame) : 0;
}

/* The slot of a field, by its offset in a build with a GIL. */
static int slot_at(const Reader *reader, const PythonType *type, int offset) {
    return (type->object_offset + reader->heap->header + offset) / 8;
}

static void name_field(Reader *reader, const PythonType *type, int offset, const char *name) {
    guint slot = slot_at(reader, type, offset);
    if (slot < reader->names->len) reader->names->pdata[slot] = (char *)name;
}

/* Returns the name of the slots that follow. */
static const char *name_frame(Reader *reader, const PythonType *type, uint64_t object,
                              uint64_t code) {
    const PythonHeap *heap = reader->heap;
    const ObjectLayout *layout = heap->objects;
    if (!code && layout->minor < 11) return NULL;
    if (!code) {
        g_ptr_array_set_size(
            reader->names,
            slot_at(reader, type,
                    type->kind == PYTHON_FRAME ? layout->frame_data : layout->generator_frame));
        return SLOT_IGNORED;
    }
    int frame = layout->minor < 11 ? 0 : frame_offset(heap, type, object);
    g_ptr_array_set_size(reader->names, (type->object_offset + frame + layout->locals) / 8);
    g_ptr_array_extend(reader->names, (GPtrArray *)python_locals(heap, code), NULL, NULL);
    return NULL;
}

/* Its first dict that is no namespace is the cache. */
static void name_cache(Reader *reader, const PythonType *type, uint64_t object) {
    for (int offset = OBJECT_HEAD; slot_at(reader, type, offset) < (int)reader->names->len;
         offset += 8)
        if (!reader->names->pdata[slot_at(reader, type, offset)] &&
            python_is(reader->heap, python_field(reader->heap, object, offset), PYTHON_DICT))
            return name_field(reader, type, offset, ".<lru_cache>");
}

/* Adds the slots that the interpreter's types do not declare. Returns the name of those past them.
 */
static const char *name_fields(Reader *reader, const PythonType *type, uint64_t object,
                               uint64_t variant) {
    const ObjectLayout *layout = reader->heap->objects;
    switch (type->kind) {
    case PYTHON_FRAME:
    case PYTHON_GENERATOR: return name_frame(reader, type, object, variant);
    case PYTHON_TUPLE:
        g_ptr_array_set_size(reader->names, slot_at(reader, type, layout->tuple_items));
        for (const char *const *index = (const char *const[]){"[0]", "[1]", "[2]", "[3]", NULL};
             *index; index++)
            add(reader, *index);
        return ITEM;
    case PYTHON_LIST: name_field(reader, type, LIST_ITEMS, ""); break;
    case PYTHON_CELL: name_field(reader, type, CELL_VALUE, ""); break;
    case PYTHON_TRACEBACK: name_field(reader, type, NEXT_TRACEBACK, ".tb_next"); break;
    case PYTHON_CACHE: name_cache(reader, type, object); break;
    case PYTHON_DICT:
        name_field(reader, type, DICT_KEYS, "");
        name_field(reader, type, DICT_VALUES, "");
        break;
    case PYTHON_DEQUE:
        name_field(reader, type, DEQUE_FIRST, "");
        name_field(reader, type, DEQUE_LAST, SLOT_IGNORED);
        break;
    case PYTHON_SET:
        name_field(reader, type, SET_TABLE, variant ? SLOT_IGNORED : "");
        for (int i = 0; i < 2 * SET_SMALL_ENTRIES; i++)
            name_field(reader, type, SET_SMALL_TABLE + 8 * i,
                       variant && i % 2 == 0 ? ITEM : SLOT_IGNORED);
        break;
    case PYTHON_FUNCTION:
        name_field(reader, type, layout->function_closure, ".<closure>");
        name_field(reader, type, layout->function_defaults, ".__defaults__");
        name_field(reader, type, layout->function_defaults + 8, ".__kwdefaults__");
        break;
    case PYTHON_EXCEPTION:
        name_field(reader, type, EXCEPTION_ARGUMENTS, ".args");
        name_field(reader, type, layout->exception_traceback, ".__traceback__");
        name_field(reader, type, layout->exception_traceback + 8, ".__context__");
        name_field(reader, type, layout->exception_traceback + 16, ".__cause__");
        break;
    case PYTHON_WEAK_REFERENCE:
        name_field(reader, type, WEAK_TARGET, SLOT_IGNORED);
        name_field(reader, type, WEAK_PREVIOUS, SLOT_IGNORED);
        name_field(reader, type, WEAK_NEXT, SLOT_IGNORED);
        break;
    default: break;
    }
    return NULL;
}

static const Slots *make_slots(Reader *reader, const PythonType *type, uint64_t object,
                               uint64_t variant) {
    const PythonHeap *heap = reader->heap;
    g_ptr_array_extend_and_steal(reader->names, python_declared_slots(heap, type));
    if (type->has_managed_dict && heap->objects->minor == 11) reader->names->pdata[0] = "";
    const char *rest = name_fields(reader, type, object, variant);
    if (type->has_inline_values) {
        add(reader, SLOT_IGNORED);
        if (!variant)
            add_shared_attributes(reader,
                                  python_field(heap, type->address, heap->objects->shared_keys));
        rest = SLOT_IGNORED;
    }
    add(reader, rest);
    return finish(reader, 1, type->extension);
}

static const Slots *slots_of(Reader *reader, PythonType *type, uint64_t object) {
    uint64_t variant = variant_of(reader->heap, type, object);
    if (!variant)
        return type->slots ? type->slots : (type->slots = make_slots(reader, type, object, 0));
    if (!type->variants) type->variants = g_hash_table_new(NULL, NULL);
    const Slots *slots = g_hash_table_lookup(type->variants, GSIZE_TO_POINTER(variant));
    if (slots) return slots;
    slots = make_slots(reader, type, object, variant);
    g_hash_table_insert(type->variants, GSIZE_TO_POINTER(variant), (void *)slots);
    return slots;
}

/* Of a walked block only the room is known. What follows the object in it is stale, and would pass
 * for a reference. This is where the object ends, if its type tells. */
static uint64_t own_words(const Reader *reader, const PythonType *type, uint64_t object) {
    const PythonHeap *heap = reader->heap;
    switch (type->is_derived && type->kind != PYTHON_TYPE ? PYTHON_OTHER : type->kind) {
    case PYTHON_TUPLE:
        return slot_at(reader, type, heap->objects->tuple_items) +
               python_field(heap, object, OBJECT_SIZE);
    case PYTHON_STR: return python_text_head(heap, object) / 8;
    case PYTHON_TYPE:
    case PYTHON_LIST:
    case PYTHON_DICT:
    case PYTHON_SET:
    case PYTHON_CELL:
    case PYTHON_FUNCTION: return (type->object_offset + type->basic_size) / 8;
    default:
        return type->has_items || type->has_inline_values
                   ? UINT32_MAX
                   : (type->object_offset + type->basic_size) / 8;
    }
}

static void read_block(Reader *reader, uint32_t index) {
    Graph *graph = reader->heap->graph;
    const Block *block = &AT(Block, graph->blocks, index);
    Contents *contents = graph_contents(graph, index);
    if (!block->in_object_heap || block->start % 8 || reader->is_owned[index]) return;
    PythonType *type = python_identify(reader->heap, index);
    if (!type || block->is_dead) return;
    uint64_t object = block->start + block->object_offset;
    contents->end_word = MIN(block->size / 8, MOST_WORDS);
    if (block->is_walked)
        contents->end_word = MIN(contents->end_word, own_words(reader, type, object));
    if (!contents->slots) contents->slots = slots_of(reader, type, object);
    read_storage(reader, index, type, object);
}

void python_slots_read(const PythonHeap *heap) {
    Graph *graph = heap->graph;
    graph->contents = g_array_set_size(ARRAY_OF(Contents), graph->blocks->len);
    graph->slots = slots_set();
    g_autoptr(GArray) dicts = ARRAY_OF(uint32_t);
    g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree bool *is_owned = g_new0(bool, graph->host_count + 1);
    Reader reader = {heap, is_owned, dicts, values, .names = names};
    reader.items = finish_with(&reader, ITEM);
    reader.set_entries = repeating(&reader, 2, (const char *[]){ITEM, SLOT_IGNORED});
    reader.entries[2] = reader.items;
    reader.entries[3] = repeating(&reader, 3, (const char *[]){SLOT_IGNORED, ITEM, ITEM});
    for (guint i = 0; i < graph->host_count; i++) read_block(&reader, i);
    FOR_EACH_VALUE (uint32_t, index, dicts) read_dict(&reader, *index);
}
