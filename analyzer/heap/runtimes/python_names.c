#include "heap/runtimes/python_names.h"

#include "base/format.h"
#include "base/paths.h"
#include "heap/runtimes/python_types.h"

enum { STRING_LENGTH = 16, STRING_STATE = 32, IS_INTERNED = 3, LONGEST_NAME = 200 };
/* Up to 3.10 a code object has three tuples of names, and then one. */
enum { PLAIN_NAMES = 72, FREE_NAMES = 80, CELL_NAMES = 88, ALL_NAMES = 96, MOST_LOCALS = 4096 };

static bool read_name(const PythonHeap *heap, uint64_t string, GString *name) {
    if (!python_is(heap, string, PYTHON_STR)) return false;
    PythonTextKind kind = python_text_kind(heap->frames, python_field(heap, string, STRING_STATE));
    uint64_t length = python_field(heap, string, STRING_LENGTH);
    if (!kind.width || !length || length > LONGEST_NAME) return false;
    for (uint64_t i = 0; i < length; i++) {
        gunichar letter =
            pages_number(heap->pages, string + kind.data + i * kind.width, (int)kind.width);
        if (!g_unichar_isalnum(letter) && letter != '_' && letter != '.' && letter != '<' &&
            letter != '>')
            return false;
        g_string_append_unichar(name, letter);
    }
    return true;
}

uint64_t python_text_head(const PythonHeap *heap, uint64_t string) {
    PythonTextKind kind = python_text_kind(heap->frames, python_field(heap, string, STRING_STATE));
    return kind.width ? (uint64_t)kind.data : UINT32_MAX;
}

const char *python_name(const PythonHeap *heap, uint64_t string) {
    g_autoptr(GString) name = g_string_new(NULL);
    return read_name(heap, string, name) ? g_intern_string(name->str) : NULL;
}

const char *python_attribute(const PythonHeap *heap, uint64_t key) {
    const char *known = g_hash_table_lookup(heap->attributes, GSIZE_TO_POINTER(key));
    if (known) return known;
    g_autoptr(GString) name = g_string_new(".");
    bool is_name = python_field(heap, key, STRING_STATE) & IS_INTERNED &&
                   read_name(heap, key, name) && !g_ascii_isdigit(name->str[1]);
    known = g_intern_string(is_name ? name->str : SOME_ATTRIBUTE);
    g_hash_table_insert(heap->attributes, GSIZE_TO_POINTER(key), (void *)known);
    return known;
}

/* Adds the last `most` items of a tuple. */
static void add_attributes(const PythonHeap *heap, uint64_t tuple, uint64_t most,
                           GPtrArray *names) {
    uint64_t count =
        python_is(heap, tuple, PYTHON_TUPLE) ? python_field(heap, tuple, OBJECT_SIZE) : 0;
    for (uint64_t i = count - MIN(count, most); i < count && count <= MOST_LOCALS; i++)
        g_ptr_array_add(names,
                        (char *)python_attribute(
                            heap, python_field(heap, tuple + 8 * i, heap->objects->tuple_items)));
}

void python_add_free_variables(const PythonHeap *heap, uint64_t code, GPtrArray *names) {
    if (heap->objects->minor < 11)
        add_attributes(heap, python_field(heap, code, FREE_NAMES), MOST_LOCALS, names);
    else
        add_attributes(
            heap, python_field(heap, code, ALL_NAMES),
            pages_number(heap->pages, code + heap->header + heap->objects->free_count, 4), names);
}

const GPtrArray *python_locals(const PythonHeap *heap, uint64_t code) {
    GPtrArray *names = g_hash_table_lookup(heap->locals, GSIZE_TO_POINTER(code));
    if (names) return names;
    g_hash_table_insert(heap->locals, GSIZE_TO_POINTER(code), names = g_ptr_array_new());
    if (!python_is(heap, code, PYTHON_CODE)) return names;
    static const int before_3_11[] = {PLAIN_NAMES, CELL_NAMES, FREE_NAMES, 0},
                     from_3_11[] = {ALL_NAMES, 0};
    for (const int *at = heap->objects->minor < 11 ? before_3_11 : from_3_11; *at; at++)
        add_attributes(heap, python_field(heap, code, *at), MOST_LOCALS, names);
    const char *function = python_name(heap, python_word(heap, code + heap->frames->name));
    TEXT_SCOPE;
    for (guint i = 0; i < names->len; i++)
        names->pdata[i] = (char *)g_intern_string(text(
            PATH_JUMP "%s" PATH_LOCALS "%s", function ? function : "…", (char *)names->pdata[i]));
    return names;
}
