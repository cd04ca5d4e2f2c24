#include "runtimes/runtimes.h"

#include "runtimes/julia.h"
#include "runtimes/python.h"

const Runtime *const runtimes[RUNTIME_COUNT + 1] = {
    [RUNTIME_PYTHON] = &python_runtime, [RUNTIME_JULIA] = &julia_runtime};

const Runtime *runtime_allocating_by(enum trace_call call) {
    if (call_is_small_object(call)) call = CALL_PYTHON_OBJECT;
    for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->reuses && (*runtime)->object_call == call) return *runtime;
    return NULL;
}

const char *runtime_limit(const Image *image) {
    const char *limit = NULL;
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++) {
        const ModuleNote *module = image_module(image, number);
        for (const Runtime *const *runtime = runtimes; module && !limit && *runtime; runtime++)
            if ((*runtime)->limit_in) limit = (*runtime)->limit_in(module->path);
    }
    return limit;
}
