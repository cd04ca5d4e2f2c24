#include "heap/runtimes/python_find.h"

#include "base/format.h"
#include "python_frames.h"
#include "symbols/module.h"

#include <string.h>

/* 0 if it cannot be told. Before 3.11 no variable has it, but the file names its own library. */
static int minor_of(Graph *graph, Module *module, uint64_t bias) {
    enum { MINOR_SHIFT = 16, OLDEST = 5, FIRST_WITH_VARIABLE = 11 };
    uint64_t offset = module_variable_offset(module, "Py_Version"), version = 0;
    if (offset && memory_read(&graph->space.memory, bias + offset, &version, sizeof version))
        return (uint8_t)(version >> MINOR_SHIFT);
    for (int minor = FIRST_WITH_VARIABLE - 1; minor >= OLDEST; minor--)
        if (module_mentions(module, text(".cpython-3%d", minor))) return minor;
    return 0;
}

static bool is_known(const TracePython *python) {
    for (size_t i = 0; i < G_N_ELEMENTS(python_layouts); i++)
        if (python_layouts[i].minor == (int)python->minor &&
            python_layouts[i].free_threaded == python->is_free_threaded)
            return true;
    return false;
}

const char *python_find(Graph *graph, TraceHeader *header) {
    FOR_EACH_VALUE (Area, area, graph->space.areas) {
        bool may_have_it =
            area->path == graph->space.program || strstr(base_name(area->path), "python3");
        Module *module = may_have_it && !area->offset ? graph_module(graph, area->path) : NULL;
        uint64_t offset = module_variable_offset(module, "_PyRuntime");
        if (!offset) continue;
        uint64_t bias = module_bias(module, area->start);
        TracePython python = {bias + offset, minor_of(graph, module, bias),
                              module_has_function(module, "_Py_DecRefShared")};
        if (!is_known(&python))
            return text("seep does not know this release of Python%s, so its objects have no names",
                        python.minor ? text(" (3.%u)", python.minor) : "");
        header->python = python;
        g_ptr_array_add(graph->runtime_files, (char *)area->path);
        break;
    }
    return NULL;
}
