/* Some libraries load the driver into global variables that have the names of its functions. The
 * loader binds those names to the shim's exports, so the first store would write to code. Such a
 * library gives itself away by looking up a name that it defines, and gets its variables back. */
#include "gpu/cuda.h"

#include <string.h>
#include <sys/mman.h>

typedef struct {
    const ElfW(Rela) * relocations;
    size_t count;
    const ElfW(Sym) * symbols;
    const char *names;
    uintptr_t frozen_start, frozen_end; /* the pages that became read-only after relocation */
} Tables;

static void read_dynamic(const ElfW(Dyn) * entry, uintptr_t bias, Tables *tables) {
    for (; entry->d_tag != DT_NULL; entry++) {
        uintptr_t value = entry->d_un.d_val;
        const void *table = (void *)(value < bias ? value + bias : value);
        if (entry->d_tag == DT_RELA) tables->relocations = table;
        if (entry->d_tag == DT_RELASZ) tables->count = value / sizeof *tables->relocations;
        if (entry->d_tag == DT_SYMTAB) tables->symbols = table;
        if (entry->d_tag == DT_STRTAB) tables->names = table;
    }
}

static Tables tables_of(const struct dl_phdr_info *object) {
    Tables tables = {0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) read_dynamic((void *)start, object->dlpi_addr, &tables);
        if (segment->p_type == PT_GNU_RELRO) {
            tables.frozen_start = start & -sys_page_size();
            tables.frozen_end = (start + segment->p_memsz) & -sys_page_size();
        }
    }
    return tables;
}

static void rebind(const Tables *tables, void **place, void *variable) {
    uintptr_t page = (uintptr_t)place & -sys_page_size();
    bool frozen = tables->frozen_start <= page && page < tables->frozen_end;
    if (frozen && sys(mprotect, page, sys_page_size(), PROT_READ | PROT_WRITE) < 0) return;
    STORE(*place, variable);
    if (frozen) sys(mprotect, page, sys_page_size(), PROT_READ);
}

static int restore_in(struct dl_phdr_info *object, size_t size, void *library) {
    (void)size;
    Tables tables = tables_of(object);
    if (!tables.relocations || !tables.symbols || !tables.names) return 0;
    for (const ElfW(Rela) *use = tables.relocations; use < tables.relocations + tables.count;
         use++) {
        const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(use->r_info)];
        const char *name = tables.names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || name[0] != 'c' ||
            !cuda_hook_named(name))
            continue;
        void **place = (void **)(object->dlpi_addr + use->r_offset);
        void *variable = symbol_in(library, name);
        if (variable && object_at(*place) == object_self()) rebind(&tables, place, variable);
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
