#include "runtimes/runtimes.h"

#include "runtimes/python.h"

const Runtime *const runtimes[RUNTIME_COUNT + 1] = {[RUNTIME_PYTHON] = &python_runtime};

const Runtime *runtime_allocating_by(enum trace_call call) {
    for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->object_call == call) return *runtime;
    return NULL;
}
