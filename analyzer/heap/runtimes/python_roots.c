#include "heap/runtimes/python_roots.h"

#include "heap/runtimes/python_names.h"
#include "heap/runtimes/python_types.h"

#include <string.h>

enum { MOST_FRAMES = 4096 };

/* Several modules may have one object. Its name is taken from the best of them. */
typedef enum { IN_ANOTHER, IN_MAIN, AT_HOME } Rank;

typedef struct {
    const char *module, *attribute; /* NULL for a block that no variable has */
    Rank rank;
} Global;

static PythonKeys entries_of(const PythonHeap *heap, uint64_t dict) {
    return python_keys(heap, python_field(heap, dict, DICT_KEYS));
}

/* `attribute` is written as python_attribute gives it. */
static uint64_t attribute_of(const PythonHeap *heap, uint64_t object, const char *attribute) {
    PythonKeys keys = entries_of(heap, python_dict_of(heap, object));
    for (uint64_t i = 0; i < keys.count; i++)
        if (g_str_equal(python_attribute(heap, python_key(heap, keys, i)), attribute))
            return python_value(heap, keys, i);
    return 0;
}

/* Whether a class or a function was defined in the module. */
static bool is_at_home(const PythonHeap *heap, uint64_t object, uint64_t module, const char *name) {
    if (python_is(heap, object, PYTHON_FUNCTION))
        return python_field(heap, object, heap->objects->function_globals) ==
               python_dict_of(heap, module);
    return python_is(heap, object, PYTHON_TYPE) &&
           python_name(heap, attribute_of(heap, object, ".__module__")) == name;
}

static bool is_better(const Global *a, const Global *b) {
    if (!b->module) return true;
    return a->rank != b->rank ? a->rank > b->rank : strlen(a->module) < strlen(b->module);
}

static void read_module(const PythonHeap *heap, uint64_t module, const char *name,
                        Global *variables) {
    PythonKeys keys = entries_of(heap, python_dict_of(heap, module));
    for (uint64_t i = 0; i < keys.count; i++) {
        uint64_t value = python_value(heap, keys, i);
        uint32_t block = python_object_block(heap, value);
        /* Another module's variables are roots of their own. */
        if (block == NO_BLOCK || python_is(heap, value, PYTHON_MODULE)) continue;
        Global variable = {name, python_attribute(heap, python_key(heap, keys, i)),
                           is_at_home(heap, value, module, name) ? AT_HOME
                           : g_str_equal(name, "__main__")       ? IN_MAIN
                                                                 : IN_ANOTHER};
        if (is_better(&variable, &variables[block])) variables[block] = variable;
    }
}

/* The dict sys.modules. A module that is not in it lives only while something refers to it. */
static uint64_t imported_modules(const PythonHeap *heap) {
    GQuark module = g_quark_from_static_string("module");
    const char *sys = g_intern_static_string("sys");
    FOR_EACH_VALUE (Block, block, heap->graph->blocks) {
        uint64_t object = block->start + block->object_offset;
        if (block->type == module && !block->is_dead &&
            python_name(heap, attribute_of(heap, object, ".__name__")) == sys)
            return attribute_of(heap, object, ".modules");
    }
    return 0;
}

static void add_globals(const PythonHeap *heap) {
    Graph *graph = heap->graph;
    g_autofree Global *variables = g_new0(Global, graph->host_count + 1);
    uint64_t modules = imported_modules(heap);
    PythonKeys keys = entries_of(heap, python_is(heap, modules, PYTHON_DICT) ? modules : 0);
    for (uint64_t i = 0; i < keys.count; i++) {
        const char *name = python_name(heap, python_key(heap, keys, i));
        if (name && python_is(heap, python_value(heap, keys, i), PYTHON_MODULE))
            read_module(heap, python_value(heap, keys, i), name, variables);
    }
    /* Of two paths that are equally long, the one from the earlier root is taken. */
    for (int rank = AT_HOME; rank >= IN_ANOTHER; rank--)
        for (guint i = 0; i < graph->host_count; i++) {
            if (!variables[i].module || (int)variables[i].rank != rank) continue;
            g_autofree char *name = g_strconcat(variables[i].module, variables[i].attribute, NULL);
            APPEND(RootEdge, graph->roots, ROOT_RUNTIME_VARIABLE, .edge = i << EDGE_SHIFT,
                   .name = g_intern_string(name), .is_variable = true);
        }
}

/* Outermost first: an inner function's variable is often only a parameter. */
static void add_locals(const PythonHeap *heap, uint64_t top) {
    g_autoptr(GArray) frames = ARRAY_OF(uint64_t);
    for (; top && frames->len < MOST_FRAMES; top = python_word(heap, top + heap->frames->caller))
        g_array_append_val(frames, top);
    for (guint depth = frames->len; depth--;) {
        uint64_t frame = AT(uint64_t, frames, depth);
        const GPtrArray *names = python_locals(heap, python_frame_code(heap, frame));
        for (guint i = 0; i < names->len; i++) {
            uint64_t value = python_word(heap, frame + heap->objects->locals + 8UL * i);
            uint32_t block = python_object_block(heap, value & ~1UL); /* 3.14 tags a borrowed one */
            if (block != NO_BLOCK)
                APPEND(RootEdge, heap->graph->roots, ROOT_RUNTIME_LOCAL,
                       .edge = block << EDGE_SHIFT, .name = PYTHON_LOCAL_VARIABLE,
                       .via = names->pdata[i]);
        }
    }
}

void python_roots_add(const PythonHeap *heap) {
    add_globals(heap);
    g_autoptr(GArray) tops = python_top_frames(heap);
    FOR_EACH_VALUE (uint64_t, top, tops) add_locals(heap, *top);
}
