/* What dlsym answers. The CUDA functions of cuda.def and a few entry points of plug-ins come back
 * wrapped; every other name goes to the real dlsym as if the shim were not there.
 *
 * Sanitizers call dlsym before their own strcmp and malloc work, so the way to the real one uses
 * neither. */
#include "gpu/cuda.h"
#include "gpu/gpu.h"
#include "gpu/loaded.h"

#include <dlfcn.h>

typedef void *Dlsym(void *handle, const char *name);

/* Comes back in two registers. */
typedef struct {
    void *answer;
    Dlsym *jump_to; /* if not NULL, this gives the answer */
} Decision;

Decision lookup_decide(void *handle, const char *name, const void *return_address);

/* libc's, unless another library has put its own in between. */
static Dlsym *real_dlsym;

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static Dlsym *next_dlsym(void) {
    if (!LOAD(real_dlsym)) {
        Dlsym *in_libc = dlvsym(RTLD_NEXT, "dlsym", FIRST_VERSION);
        STORE(real_dlsym, (Dlsym *)in_libc(RTLD_NEXT, "dlsym"));
    }
    return LOAD(real_dlsym);
}

void lookup_prepare(void) { real_dlsym = symbol_next("dlsym"); }

/* Looks in a library and in what it links. Leaves no error for dlerror. */
static void *among_dependencies(const struct link_map *library, const char *name) {
    void *handle = library ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle) return NULL;
    void *found = next_dlsym()(handle, name);
    dlclose(handle);
    return object_at(found) == object_self() ? NULL : found;
}

/* Goes on with a search that stopped at the shim's own export: through the global scope, then
 * through that of `plugin`, which may be NULL. A failure is a real one, for dlerror to describe. */
static void *past_shim(const struct link_map *plugin, const char *name) {
    void *found = next_dlsym()(RTLD_NEXT, name);
    if (!found && plugin) found = among_dependencies(plugin, name);
    /* For a shim that came late, the loader's "next" is only libc. */
    if (!found && object_came_late() && (found = loaded_after(object_self(), name))) dlerror();
    return found ? found : next_dlsym()(RTLD_NEXT, name);
}

/* Only the caller can ask the loader what is next for it, so this goes by the order of loading, and
 * leaves the question to the loader where that finds nothing. */
static Decision decide_next(const Hook *hook, const struct link_map *caller) {
    const Decision pass = {.jump_to = next_dlsym()};
    if (!caller) return pass;
    void *later = loaded_after(caller, hook->name);
    if (object_at(later) == object_self())
        return (Decision){.answer = hook_wrap(hook, past_shim(NULL, hook->name), NULL)};
    /* Calls to an interposer have been through a wrapper already. */
    if (symbol_in(caller, hook->name)) return pass;
    void *found = among_dependencies(caller, hook->name);
    if (!found) found = later;
    return found ? (Decision){.answer = hook_wrap(hook, found, NULL)} : pass;
}

/* For a search in one library, the real dlsym does not care who calls it. */
static Decision decide_entry_point(void *handle, const char *name, const void *return_address) {
    Dlsym *real = next_dlsym();
    if (same_name(name, "clInitLayer") || same_name(name, "clInitLayerWithProperties"))
        opencl_notice_layer(object_at(return_address));
    if (same_name(name, "clGetExtensionFunctionAddress"))
        return (Decision){opencl_wrap_driver(real(handle, name), object_at(return_address))};
    if (same_name(name, "PyInit_memory"))
        return (Decision){cupy_wrap_start(real(handle, name), object_at(return_address))};
    if (same_name(name, "GetPjrtApi")) return (Decision){pjrt_wrap_start(real(handle, name))};
    return (Decision){.jump_to = real};
}

Decision lookup_decide(void *handle, const char *name, const void *return_address) {
    const Decision pass = {.jump_to = next_dlsym()};
    if (name[0] != 'c' || name[1] != 'u' || name[2] < 'A' || name[2] > 'Z')
        return handle == RTLD_NEXT || handle == RTLD_DEFAULT
                   ? pass
                   : decide_entry_point(handle, name, return_address);

    const struct link_map *caller = object_at(return_address);
    cuda_restore_variables(caller, name);
    const Hook *hook = cuda_hook_named(name);
    if (!hook) return pass;
    if (handle == RTLD_NEXT) return decide_next(hook, caller);
    void *found = next_dlsym()(handle, name);
    if (object_at(found) == object_self())
        found = past_shim(handle == RTLD_DEFAULT ? caller : NULL, name);
    return (Decision){.answer = hook_wrap(hook, found, NULL)};
}
