#include "base/symbols.h"

#include "attach_protocol.h"
#include "base/loaded.h"
#include "base/sys.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { VERSION_HIDDEN = 0x8000 };
#ifdef __x86_64__
enum { GLOBAL_SLOT = R_X86_64_GLOB_DAT, CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS = R_X86_64_64 };
#else
enum {
    GLOBAL_SLOT = R_AARCH64_GLOB_DAT,
    CALL_SLOT = R_AARCH64_JUMP_SLOT,
    ADDRESS = R_AARCH64_ABS64
};
#endif

struct link_map *object_at(const void *address) {
    struct dl_find_object found;
    return object_around(address, &found) ? found.dlfo_link_map : NULL;
}

struct link_map *object_self(void) {
    static struct link_map *self;
    struct dl_find_object found;
    if (!self && _dl_find_object && _dl_find_object(_DYNAMIC, &found) == 0)
        self = found.dlfo_link_map;
    for (struct link_map *object = _r_debug.r_map; !self && object; object = object->l_next)
        if (object->l_ld == _DYNAMIC) self = object;
    return self;
}

const struct link_map *object_program(void) {
    const struct link_map *object = object_self();
    while (object->l_prev) object = object->l_prev;
    return object;
}

/* Not strstr, which may belong to a library that is still starting. */
bool object_came_late(void) {
    for (const char *at = object_self()->l_name; *at; at++) {
        size_t same = 0;
        while (ATTACH_LATE_MARK[same] && ATTACH_LATE_MARK[same] == at[same]) same++;
        if (!ATTACH_LATE_MARK[same]) return true;
    }
    return false;
}

const ElfW(Phdr) * object_headers(const struct link_map *object, int *count) {
    const void *program = (void *)getauxval(AT_PHDR);
    if (object_at(program) == object) {
        *count = (int)getauxval(AT_PHNUM);
        return program;
    }
    struct dl_find_object found;
    if (!object_around(object->l_ld, &found)) return NULL;
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    if (!sys_readable((uintptr_t)header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Phdr) *headers = (void *)((char *)header + header->e_phoff);
    *count = header->e_phnum;
    /* patchelf moves the table to where its file offset is not its address. */
    return header->e_phoff + *count * sizeof *headers <= sys_page_size() ? headers : NULL;
}

static uintptr_t dynamic_value(const struct link_map *object, long tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries in place, except where the section is read-only. */
static void *dynamic_table(const struct link_map *object, long tag) {
    uintptr_t value = dynamic_value(object, tag);
    return (void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

/* Every object has a constructor, whose address is a small number until then. */
bool object_is_relocated(const struct link_map *object) {
    const uintptr_t *constructors = dynamic_table(object, DT_INIT_ARRAY);
    return !constructors || *constructors >= object->l_addr;
}

/* The run of symbol indexes that may hold `name`. */
static void candidates(const struct link_map *object, const char *name, uint32_t *first,
                       uint32_t *end) {
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH);
    *first = *end = 0;
    if (!gnu) {
        const uint32_t *classic = dynamic_table(object, DT_HASH);
        if (classic) *end = classic[1];
        return;
    }
    uint32_t hash = 5381, bucket_count = gnu[0], first_hashed = gnu[1];
    for (const char *c = name; *c; c++) hash = hash * 33 + (uint8_t)*c;
    const uint32_t *buckets = gnu + 4 + gnu[2] * (sizeof(long) / 4),
                   *chain = buckets + bucket_count;
    if (!bucket_count || !buckets[hash % bucket_count]) return;
    *end = *first = buckets[hash % bucket_count];
    while (!(chain[(*end)++ - first_hashed] & 1)) continue;
}

bool same_name(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

static ElfW(Sym) * definition(const struct link_map *object, const char *name) {
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
    uint32_t index, end;
    for (candidates(object, name, &index, &end); index < end; index++)
        if (symbols[index].st_shndx != SHN_UNDEF &&
            same_name(names + symbols[index].st_name, name) &&
            !(versions && versions[index] & VERSION_HIDDEN))
            return &symbols[index];
    return NULL;
}

void *symbol_in(const struct link_map *object, const char *name) {
    const ElfW(Sym) *symbol = definition(object, name);
    if (!symbol) return NULL;
    void *address = (void *)(object->l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) return ((void *(*)(void))address)();
    return address;
}

void *symbol_from(const struct link_map *object, const char *name) {
    void *address = NULL;
    for (; object && !address; object = object->l_next) address = symbol_in(object, name);
    return address;
}

void *symbol_first(const char *name) { return symbol_from(object_program(), name); }

void *symbol_next(const char *name) {
    if (!object_came_late()) return symbol_from(object_self()->l_next, name);
    uintptr_t found = (uintptr_t)symbol_from(object_program()->l_next, name);
    return object_self()->l_addr <= found && found < (uintptr_t)_DYNAMIC ? NULL : (void *)found;
}

/* The symbols end with the last bucket's chain. */
static uint32_t symbol_count(const struct link_map *object) {
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH);
    if (!gnu) return ((const uint32_t *)dynamic_table(object, DT_HASH))[1];
    const uint32_t *buckets = gnu + 4 + gnu[2] * (sizeof(long) / 4), *chain = buckets + gnu[0];
    uint32_t last = gnu[1];
    for (uint32_t i = 0; i < gnu[0]; i++) last = buckets[i] > last ? buckets[i] : last;
    while (!(chain[last++ - gnu[1]] & 1)) continue;
    return last;
}

/* Symbols that it does not define come before those that are hashed. A program's may lie among
 * them.
 */
bool object_imports(const struct link_map *object, const char *name) {
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH);
    uint32_t first, end;
    candidates(object, name, &first, &end);
    const uint32_t ranges[][2] = {{first, end}, {0, gnu ? gnu[1] : 0}};
    for (size_t i = 0; i < COUNT(ranges); i++)
        for (uint32_t index = ranges[i][0]; index < ranges[i][1]; index++)
            if (symbols[index].st_shndx == SHN_UNDEF &&
                same_name(names + symbols[index].st_name, name))
                return true;
    return false;
}

void symbols_visit_own(void (*visit)(const char *name, void *function)) {
    const struct link_map *self = object_self();
    const ElfW(Sym) *symbols = dynamic_table(self, DT_SYMTAB);
    const char *names = dynamic_table(self, DT_STRTAB);
    for (const ElfW(Sym) *symbol = symbols, *end = symbols + symbol_count(self); symbol < end;
         symbol++)
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            visit(names + symbol->st_name, (void *)(self->l_addr + symbol->st_value));
}

static int protection_at(const struct dl_phdr_info *object, const void *address) {
    int protection = 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        /* The loader made the whole pages of this one read-only once it had filled them. */
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO && (uintptr_t)address >= start &&
            (uintptr_t)address < ((start + segment->p_memsz) & -sys_page_size()))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && (uintptr_t)address - start < segment->p_memsz)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

/* In one store, as other threads may be reading the word. */
bool segments_store(const struct dl_phdr_info *object, void **place, void *value) {
    int protection = protection_at(object, place);
    bool is_locked = !(protection & PROT_WRITE);
    uintptr_t page = (uintptr_t)place & -sys_page_size();
    if (!protection || (uintptr_t)place % sizeof *place ||
        (is_locked && sys(mprotect, page, 1, protection | PROT_WRITE) < 0))
        return false;
    STORE(*place, value);
    if (is_locked) sys(mprotect, page, 1, protection);
    return true;
}

static void overwrite(const struct link_map *object, void *place, void *value) {
    int count = 0;
    const ElfW(Phdr) *headers = object_headers(object, &count);
    struct dl_phdr_info info = {object->l_addr, NULL, headers, headers ? count : 0};
    segments_store(&info, place, value);
}

void object_store(void **place, void *value) {
    const struct link_map *object = object_at(place);
    if (object)
        overwrite(object, place, value);
    else
        STORE(*place, value);
}

bool object_mentions(const struct link_map *object, const char *text) {
    int count = 0;
    const ElfW(Phdr) *headers = object_headers(object, &count);
    for (const ElfW(Phdr) *segment = headers; headers && segment < headers + count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
            memmem((void *)(object->l_addr + segment->p_vaddr), segment->p_filesz, text,
                   strlen(text)))
            return true;
    return false;
}

/* Programs that were linked long ago ask for an older version of the same function. */
void symbol_redirect(const struct link_map *object, const char *name, const void *target) {
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB), *newest = definition(object, name);
    if (!newest) return;
    const char *names = dynamic_table(object, DT_STRTAB);
    ElfW(Addr) old = newest->st_value;
    uint32_t index, end;
    for (candidates(object, name, &index, &end); index < end; index++) {
        union {
            ElfW(Sym) symbol;
            void *words[2]; /* the name, kind and section; and the value */
        } changed = {symbols[index]};
        if (changed.symbol.st_value != old || !same_name(names + changed.symbol.st_name, name))
            continue;
        changed.symbol.st_value = target ? (uintptr_t)target - object->l_addr : 0;
        if (!target) changed.symbol.st_shndx = SHN_UNDEF;
        overwrite(object, &symbols[index].st_value, changed.words[1]);
        if (!target) overwrite(object, &symbols[index], changed.words[0]);
    }
}

Imports imports_of(const struct link_map *object, ImportKind kind) {
    bool calls = kind == IMPORTED_CALLS;
    const ElfW(Rela) *first = dynamic_table(object, calls ? DT_JMPREL : DT_RELA);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!first || !symbols || !names) return (Imports){0};
    size_t count = dynamic_value(object, calls ? DT_PLTRELSZ : DT_RELASZ) / sizeof *first,
           nameless = calls ? 0 : dynamic_value(object, DT_RELACOUNT);
    return (Imports){first + nameless, first + count, symbols, names, object->l_addr};
}

Imports segments_imports(const struct dl_phdr_info *object, ImportKind kind) {
    struct link_map map = {.l_addr = object->dlpi_addr};
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            map.l_ld = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return imports_of(&map, kind);
}

bool imports_next(Imports *imports, Import *import) {
    if (imports->at == imports->end) return false;
    const ElfW(Rela) *relocation = imports->at++;
    const ElfW(Sym) *symbol = &imports->symbols[ELF64_R_SYM(relocation->r_info)];
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    *import = (Import){.name = imports->names + symbol->st_name,
                       .is_variable = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT,
                       .is_own = symbol->st_shndx != SHN_UNDEF,
                       .is_address = type == GLOBAL_SLOT || type == CALL_SLOT ||
                                     (type == ADDRESS && !relocation->r_addend),
                       .place = (void **)(imports->bias + relocation->r_offset)};
    return true;
}

void symbol_rebind_imports(const struct link_map *object, void *(*choose)(const char *name)) {
    /* Code built with -fno-plt, and code that takes a function's address, import it as data. */
    for (ImportKind kind = IMPORTED_CALLS; kind <= IMPORTED_DATA; kind++) {
        Imports imports = imports_of(object, kind);
        for (Import import; imports_next(&imports, &import);) {
            void *target = import.is_address && !import.is_variable ? choose(import.name) : NULL;
            if (target) overwrite(object, import.place, target);
        }
    }
}
