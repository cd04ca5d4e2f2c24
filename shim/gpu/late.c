/* Drivers and pools that were at work before `seep attach` loaded the shim, or woke it. */
#include "gpu/gpu.h"

#include "base/symbols.h"
#include "gpu/opencl.h"
#include "gpu/pools.h"

#include <string.h>

enum { MOST_DRIVERS = 16 };

bool gpu_is_linked(const char *name) {
    return (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') ||
           (name[0] == '_' && strncmp(name, TORCH_REPORTS, strlen(TORCH_REPORTS)) == 0);
}

static void *drivers[MOST_DRIVERS + 1]; /* OpenCL's, each by its way to find functions */

/* The code has found the function missing, and may never look again. */
static bool has_own_pool(const struct link_map *object) {
    Imports imports = imports_of(object, IMPORTED_DATA);
    for (Import import; imports_next(&imports, &import);)
        if (same_name(import.name, "seep_pool_alloc") && !*import.place) return true;
    return false;
}

void gpu_prepare_late(void) {
    lookup_prepare();
    void **found = drivers;
    bool misses_pool = false;
    for (const struct link_map *object = object_program(); object; object = object->l_next) {
        bool is_loader =
            symbol_in(object, "clGetPlatformIDs") && !symbol_in(object, "clIcdGetPlatformIDsKHR");
        if (!is_loader && found < drivers + MOST_DRIVERS)
            found += (*found = symbol_in(object, "clGetExtensionFunctionAddress")) != NULL;
        misses_pool = misses_pool || has_own_pool(object);
    }
    if (misses_pool)
        trace_warn(NOTE_GAP, "code that calls seep_pool_alloc was loaded before the attach, so its "
                             "pools are not recorded; start the program with SEEP_START=later");
    if (symbol_first("cuInit"))
        trace_warn(NOTE_GAP,
                   "CUDA had started before the attach, so GPU memory is recorded only in "
                   "part; to see all of it, start the program with SEEP_START=later");
}

/* Every OpenCL call goes through its driver's table, so none is missed. */
void gpu_join_late(void) {
    for (void **driver = drivers; *driver; driver++)
        if (object_at(*driver) && !opencl_hook_driver(*driver))
            trace_warn(NOTE_GAP, "an OpenCL driver is too old to be hooked in mid-life, so its "
                                 "calls are not recorded");
}

void gpu_describe(void) {
    STORE(file_header->hidden_pools, pools_hidden());
    opencl_describe();
}
