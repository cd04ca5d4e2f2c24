/* Gets OpenCL loaders to load the shim as a layer, or else hooks their drivers, and notes in
 * the trace while neither is done. */
#include "gpu/gpu.h"

#include "base/config.h"
#include "base/symbols.h"
#include "gpu/opencl.h"
#include "image/image.h"
#include "record/record.h"

#include <string.h>
#include <unistd.h>

#define VARIABLE "OPENCL_LAYERS"

/* A loader that has opened a driver and has not yet looked for layers. */
static const struct link_map *starting_loader;
static bool passed_over;

static bool is_missed(void) { return LOAD(starting_loader) || LOAD(passed_over); }

/* A recording may end at any moment, so its header always says how things stand. */
void opencl_describe(void) {
    Thread *thread = thread_enter();
    if (!thread) return;
    while (LOAD(file_header->misses_opencl) != is_missed())
        STORE(file_header->misses_opencl, is_missed());
    thread_leave(thread);
}

/* The shim goes last, which is nearest to the program. An outer seep's copy is left out. */
static void write_entry(char *out, const char *list) {
    out = stpcpy(out, VARIABLE "=");
    while (list && *(list += strspn(list, ":"))) {
        size_t length = strcspn(list, ":");
        if (!text_ends_with(list, length, strrchr(config.library, '/')))
            out = stpcpy(mempcpy(out, list, length), ":");
        list += length;
    }
    stpcpy(out, config.library);
}

/* Not setenv, which takes from the heap, and which shells replace with one of their own. */
void opencl_offer_layer(void) {
    char **old = environ;
    const char *list = environment_get(old, VARIABLE);
    if (list && text_ends_with(list, strlen(list), config.library)) return;
    size_t count = 0;
    while (old && old[count]) count++;
    size_t text_size = sizeof VARIABLE + (list ? strlen(list) : 0) + strlen(config.library) + 2;
    char **entries = sys_memory((count + 2) * sizeof *entries + text_size);
    if (!entries) return;
    char *entry = (char *)(entries + count + 2);
    write_entry(entry, list);
    for (size_t i = 0; i < count; i++)
        entries[i] = list && old[i] + sizeof VARIABLE == list ? entry : old[i];
    if (!list) entries[count] = entry;
    STORE(environ, entries);
}

/* A loader does nothing until it is first called. Then it opens the drivers, and then the layers.
 */
void opencl_notice_layer(const struct link_map *loader) {
    if (SWAP_IF(starting_loader, loader, NULL)) opencl_describe();
}

void *opencl_wrap_driver(void *find_function, const struct link_map *loader) {
    if (!find_function || !loader || object_at(find_function) == loader ||
        !symbol_in(loader, "clGetPlatformIDs") || !(image_ready() || config.waits))
        return find_function;
    /* A shim that came late may have no path to offer. */
    if (object_came_late() || !object_mentions(loader, "clInitLayer")) {
        void *wrapper = opencl_hook_driver(find_function);
        if (!wrapper) STORE(passed_over, true), opencl_describe();
        return wrapper ? wrapper : find_function;
    }
    const struct link_map *earlier =
        __atomic_exchange_n(&starting_loader, loader, __ATOMIC_ACQ_REL);
    if (earlier && earlier != loader) STORE(passed_over, true);
    opencl_describe();
    /* The shim's constructor may not have run yet, or the program has cleared its environment. */
    opencl_offer_layer();
    return find_function;
}
