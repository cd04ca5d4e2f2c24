#include "runtimes/python_globals.h"

#include "base/format.h"

#include <string.h>

/* In words, after the object's head. */
enum { MODULE_DICT = 0, MODULE_NAME = 4, DICT_KEYS = 2, TEXT_LENGTH = 0, TEXT_FIRST = 3 };
enum { TEXT_WORDS = 24, MOST_KEY_BYTES = 1 << 22 };

typedef struct {
    Graph *graph;
    int head;           /* the words of a PyObject; the last is its type */
    uint64_t text_type; /* the address of `str` */
    GHashTable *names;  /* by the address of their str */
} Reader;

static uint64_t field(const Reader *reader, uint64_t object, int index) {
    uint64_t value = 0;
    memory_read(reader->graph->pid, object + 8UL * (reader->head + index), &value, sizeof value);
    return value;
}

static bool is_name(const char *start, uint64_t length) {
    for (uint64_t i = 0; i < length; i++)
        if (!g_ascii_isalnum(start[i]) && start[i] != '_' && start[i] != '.') return false;
    return length && !start[length];
}

static const char *read_name(const Reader *reader, uint64_t address) {
    uint64_t words[TEXT_WORDS];
    if (!memory_read(reader->graph->pid, address, words, sizeof words) ||
        words[reader->head - 1] != reader->text_type)
        return NULL;
    uint64_t length = words[reader->head + TEXT_LENGTH];
    /* Before Python 3.12, one more word comes before the characters. */
    for (int at = reader->head + TEXT_FIRST; at <= reader->head + TEXT_FIRST + 1; at++)
        if (length < 8UL * (TEXT_WORDS - at) && is_name((char *)&words[at], length))
            return g_intern_string((char *)&words[at]);
    return NULL;
}

static const char *name_at(const Reader *reader, uint64_t address) {
    void *name;
    if (!g_hash_table_lookup_extended(reader->names, GSIZE_TO_POINTER(address), NULL, &name))
        g_hash_table_insert(reader->names, GSIZE_TO_POINTER(address),
                            name = (void *)read_name(reader, address));
    return name;
}

/* A str after a str is the next key, and a module has its own name. */
static bool may_be_a_holder(const Block *block, uint64_t pointer) {
    return block->type && !block->is_dead && pointer == block->start + block->object_offset &&
           !g_str_equal(block->type, "str") && !g_str_equal(block->type, "module") &&
           !g_str_equal(block->type, "builtin_function_or_method");
}

/* In every version's dict, an entry's value follows its key. */
static void scan_module(Reader *reader, uint64_t module) {
    Graph *graph = reader->graph;
    uint64_t name = field(reader, module, MODULE_NAME);
    if (!reader->text_type) reader->text_type = field(reader, name, -1);
    const char *module_name = name_at(reader, name);
    uint32_t found =
        graph_host_block(graph, field(reader, field(reader, module, MODULE_DICT), DICT_KEYS));
    const Block *keys = found == NO_BLOCK ? NULL : &AT(Block, graph->blocks, found);
    if (!module_name || !keys || keys->size > MOST_KEY_BYTES) return;
    g_autofree uint64_t *words = g_malloc(keys->size);
    if (!memory_read(graph->pid, keys->start, words, keys->size)) return;
    for (uint64_t i = 1; i < keys->size / 8; i++) {
        uint32_t value = graph_host_block(graph, words[i]);
        if (value == NO_BLOCK || !may_be_a_holder(&AT(Block, graph->blocks, value), words[i]))
            continue;
        const char *variable = name_at(reader, words[i - 1]);
        if (variable)
            APPEND(
                RootEdge, graph->roots, .kind = ROOT_RUNTIME_VARIABLE, .edge = value << EDGE_SHIFT,
                .name = g_intern_string(text("%s.%s", module_name, variable)), .is_variable = true);
    }
}

void python_globals_scan(Graph *graph) {
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    Reader reader = {.graph = graph, .names = names};
    for (guint i = 0; i < graph->host_count; i++) {
        const Block *block = &AT(Block, graph->blocks, i);
        if (!block->type || block->is_dead || !g_str_equal(block->type, "module")) continue;
        reader.head = block->head_words;
        scan_module(&reader, block->start + block->object_offset);
        APPEND(RootEdge, graph->roots, .kind = ROOT_RUNTIME_VARIABLE, .edge = i << EDGE_SHIFT,
               .name = "a Python module");
    }
}
