/* Drivers that were at work before `seep attach` loaded the shim. */
#include "gpu/gpu.h"

#include "base/symbols.h"
#include "gpu/opencl.h"

#include <string.h>

enum { MOST_DRIVERS = 16 };

bool gpu_is_linked(const char *name) {
    return (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') ||
           (name[0] == '_' && strncmp(name, TORCH_REPORTS, strlen(TORCH_REPORTS)) == 0);
}

static void *drivers[MOST_DRIVERS + 1]; /* OpenCL's, each by its way to find functions */

void gpu_prepare_late(void) {
    lookup_prepare();
    void **found = drivers;
    for (const struct link_map *object = object_program(); object; object = object->l_next) {
        bool is_loader =
            symbol_in(object, "clGetPlatformIDs") && !symbol_in(object, "clIcdGetPlatformIDsKHR");
        if (!is_loader && found < drivers + MOST_DRIVERS)
            found += (*found = symbol_in(object, "clGetExtensionFunctionAddress")) != NULL;
    }
    if (symbol_first("cuInit"))
        trace_warn(NOTE_GAP,
                   "CUDA had started before the attach, so GPU memory is recorded only in "
                   "PyTorch's pool and in direct calls to the driver; to see all of it, start the "
                   "program with SEEP_START=later");
}

/* Every OpenCL call goes through its driver's table, so none is missed. */
void gpu_join_late(void) {
    for (void **driver = drivers; *driver; driver++)
        if (object_at(*driver) && !opencl_hook_driver(*driver))
            trace_warn(NOTE_GAP, "an OpenCL driver is too old to be hooked in mid-life, so its "
                                 "calls are not recorded");
}
