/* What a loader calls to put the shim between the program and the drivers. A layer sees every call
 * however the program found the loader, and whatever a Python wheel has renamed it to. Under a
 * loader that has no layers, the same hooks go into each driver's own table. */
#include "gpu/opencl.h"

#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_VERSION_TEXT = 1024 };

#define OPENCL(name, slot, ...) DEFINE_HOOK(name, __VA_ARGS__)
#include "gpu/opencl.def"
#undef OPENCL

#define OPENCL(name, slot, ...) {&name##_hook, slot},
static const HookSlot entries[] = {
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

/* A driver's table ends with the last function of its version of OpenCL. */
static size_t table_length(Word platform, const Dispatch *table) {
    static const struct {
        const char *version;
        size_t length;
    } older[] = {{"OpenCL 1.0", 81},  {"OpenCL 1.1", 93},  {"OpenCL 1.2", 123},
                 {"OpenCL 2.0", 137}, {"OpenCL 2.1", 144}, {"OpenCL 2.2", 146}};
    int (*get_info)(Word, unsigned, size_t, void *, size_t *) =
        table->slots[SLOT_clGetPlatformInfo];
    char version[MAX_VERSION_TEXT] = "";
    if (get_info(platform, OPENCL_PLATFORM_VERSION, sizeof version, version, NULL) != 0) return 0;
    for (size_t i = 0; i < COUNT(older); i++)
        if (strncmp(version, older[i].version, strlen(older[i].version)) == 0)
            return older[i].length;
    return SLOT_COUNT;
}

void *opencl_hook_driver(void *find_function) {
    void *(*find)(const char *name) = find_function;
    int (*list)(unsigned, Word *, unsigned *) = find("clIcdGetPlatformIDsKHR");
    Word platforms[MAX_PLATFORMS];
    unsigned count = 0;
    /* The loader will have no use for it either. */
    if (!list || list(MAX_PLATFORMS, platforms, &count) != 0 || !count) return find;
    Dispatch *table = NULL;
    for (unsigned i = 0; i < count && i < MAX_PLATFORMS; i++) {
        table = *(Dispatch **)platforms[i]; /* each of a driver's objects starts so */
        size_t length = table_length(platforms[i], table);
        if (length <= SLOT_clSetMemObjectDestructorCallback) return NULL;
        hook_table(table->slots, length, entries, COUNT(entries), table);
    }
    return hook_wrap(&clGetExtensionFunctionAddress_hook, find, table);
}

void opencl_resolve(Call *call) {
    void *function = (void *)call_forward(call);
    const char *name = (const char *)call_subject(call, 0);
    for (size_t i = 0; function && name && i < COUNT(entries); i++)
        if (strcmp(entries[i].hook->name, name) == 0)
            call->result = (Word)hook_wrap(entries[i].hook, function, call->context);
}
