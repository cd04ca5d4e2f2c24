/* What a loader calls to put the shim between the program and the drivers. A layer sees every call
 * however the program found the loader, and whatever a Python wheel has renamed it to. */
#include "gpu/opencl.h"

#include <string.h>

#define OPENCL(name, slot, ...) DEFINE_HOOK(name, __VA_ARGS__)
#include "gpu/opencl.def"
#undef OPENCL

#define OPENCL(name, slot, ...) {&name##_hook, slot},
static const struct {
    const Hook *hook;
    int slot;
} entries[] = {
#include "gpu/opencl.def"
};

EXPORT int clGetLayerInfo(unsigned what, size_t capacity, void *value, size_t *size);
EXPORT int clInitLayer(unsigned count, void *const *below, unsigned *own_count, void *const **own);
EXPORT int clInitLayerWithProperties(unsigned count, void *const *below, unsigned *own_count,
                                     void *const **own, const void *properties);
EXPORT int clDeinitLayer(void);

static int answer(const void *bytes, size_t length, size_t capacity, void *value, size_t *size) {
    if (value && capacity < length) return OPENCL_INVALID_VALUE;
    if (value) memcpy(value, bytes, length);
    if (size) *size = length;
    return 0;
}

int clGetLayerInfo(unsigned what, size_t capacity, void *value, size_t *size) {
    const unsigned version = OPENCL_LAYER_API_VERSION_100;
    if (what == OPENCL_LAYER_API_VERSION)
        return answer(&version, sizeof version, capacity, value, size);
    if (what == OPENCL_LAYER_NAME) return answer("seep", sizeof "seep", capacity, value, size);
    return OPENCL_INVALID_VALUE;
}

/* Each loader in the process does this, and gets tables of its own. It fills empty slots itself. */
static int start_layer(unsigned count, void *const *below, unsigned *own_count, void *const **own) {
    Dispatch *next = below && own_count && own ? sys_memory(2 * sizeof *next) : NULL;
    if (!next) return OPENCL_INVALID_VALUE;
    Dispatch *layer = next + 1;
    if (count > SLOT_COUNT) count = SLOT_COUNT;
    memcpy(next->slots, below, count * sizeof *below);
    for (size_t i = 0; i < COUNT(entries); i++) {
        int slot = entries[i].slot;
        if (slot >= 0) layer->slots[slot] = hook_wrap(entries[i].hook, next->slots[slot], next);
    }
    *own_count = count;
    *own = layer->slots;
    return 0;
}

int clInitLayer(unsigned count, void *const *below, unsigned *own_count, void *const **own) {
    return start_layer(count, below, own_count, own);
}

int clInitLayerWithProperties(unsigned count, void *const *below, unsigned *own_count,
                              void *const **own, const void *properties) {
    (void)properties;
    return start_layer(count, below, own_count, own);
}

/* The tables stay, because the program may still hold wrappers for extensions. */
int clDeinitLayer(void) { return 0; }

void opencl_resolve(Call *call) {
    void *function = (void *)call_forward(call);
    const char *name = (const char *)call_subject(call, 0);
    for (size_t i = 0; function && name && i < COUNT(entries); i++)
        if (strcmp(entries[i].hook->name, name) == 0)
            call->result = (Word)hook_wrap(entries[i].hook, function, call->context);
}
