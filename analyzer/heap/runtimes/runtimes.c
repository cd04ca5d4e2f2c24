#include "heap/runtimes/runtimes.h"

// clang-format off
#define RUNTIMES(X) \
    X(python)       \
    X(julia)
// clang-format on

#define DECLARE(name) extern const Runtime name##_runtime;
#define ROW(name) &name##_runtime,

RUNTIMES(DECLARE)
const Runtime *const runtimes[] = {RUNTIMES(ROW) NULL};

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
