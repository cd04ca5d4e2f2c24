/* Some libraries load the driver into global variables that have the names of its functions. The
 * loader binds those names to the shim's exports, so the first store would write to code. Such a
 * library gives itself away by looking up a name that it defines, and gets its variables back. */
#include "gpu/cuda.h"

#include <string.h>
#include <sys/mman.h>

typedef struct {
    Imports imports;
    uintptr_t frozen_start, frozen_end; /* the pages that became read-only after relocation */
} Bindings;

/* From the loader's own copy of the headers: object_headers finds none after patchelf. */
static Bindings bindings_of(const struct dl_phdr_info *object) {
    Bindings bindings = {0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) {
            struct link_map map = {.l_addr = object->dlpi_addr, .l_ld = (void *)start};
            bindings.imports = imports_of(&map, IMPORTED_DATA);
        }
        if (segment->p_type == PT_GNU_RELRO) {
            bindings.frozen_start = start & -sys_page_size();
            bindings.frozen_end = (start + segment->p_memsz) & -sys_page_size();
        }
    }
    return bindings;
}

static void rebind(const Bindings *bindings, void **place, void *variable) {
    uintptr_t page = (uintptr_t)place & -sys_page_size();
    bool frozen = bindings->frozen_start <= page && page < bindings->frozen_end;
    if (frozen && sys(mprotect, page, sys_page_size(), PROT_READ | PROT_WRITE) < 0) return;
    STORE(*place, variable);
    if (frozen) sys(mprotect, page, sys_page_size(), PROT_READ);
}

static int restore_in(struct dl_phdr_info *object, size_t size, void *library) {
    (void)size;
    Bindings bindings = bindings_of(object);
    for (Import import; imports_next(&bindings.imports, &import);) {
        if (!import.is_variable || import.name[0] != 'c' || !cuda_hook_named(import.name)) continue;
        void *variable = symbol_in(library, import.name);
        if (variable && object_at(*import.place) == object_self())
            rebind(&bindings, import.place, variable);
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
