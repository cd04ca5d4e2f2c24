/* Some libraries load the driver into global variables that have the names of its functions. The
 * loader binds those names to the shim's exports, so the first store would write to code. Such a
 * library gives itself away by looking up a name that it defines, and gets its variables back. */
#include "gpu/cuda.h"

#include <string.h>

static int restore_in(struct dl_phdr_info *object, size_t size, void *library) {
    (void)size;
    Imports imports = segments_imports(object, IMPORTED_DATA);
    for (Import import; imports_next(&imports, &import);) {
        if (!import.is_variable || import.name[0] != 'c' || !cuda_hook_named(import.name)) continue;
        void *variable = symbol_in(library, import.name);
        if (variable && object_at(*import.place) == object_self())
            segments_store(object, import.place, variable);
    }
    return 0;
}

void cuda_restore_variables(const struct link_map *caller, const char *name) {
    static const struct link_map *last;
    if (!caller || !symbol_in(caller, name)) return;
    /* cuInit comes early in every load, so a library that is loaded anew is looked at anew. */
    if (caller == LOAD(last) && strcmp(name, "cuInit") != 0) return;
    dl_iterate_phdr(restore_in, (void *)caller);
    STORE(last, caller);
}
