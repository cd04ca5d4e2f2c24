#include "record/attach/remote.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

/* The process may be changing these as they are read. */
enum { MOST_SEGMENTS = 64, MOST_DYNAMIC = 4096, MOST_OBJECTS = 1 << 15, LONGEST_CHAIN = 1 << 16 };
enum { LONGEST_SYMBOL = 64, VERSION_HIDDEN = 0x8000 };

bool remote_read(int memory, uint64_t address, void *out, size_t size) {
    return pread(memory, out, size, (off_t)address) == (ssize_t)size;
}

static uint32_t number_at(int memory, uint64_t address) {
    uint32_t number = 0;
    remote_read(memory, address, &number, sizeof number);
    return number;
}

GArray *remote_segments(int memory, uint64_t start) {
    GArray *segments = ARRAY_OF(Elf64_Phdr);
    Elf64_Ehdr header;
    if (!remote_read(memory, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS)
        return segments;
    g_array_set_size(segments, header.e_phnum);
    if (!remote_read(memory, start + header.e_phoff, segments->data,
                     segments->len * sizeof(Elf64_Phdr)))
        g_array_set_size(segments, 0);
    return segments;
}

RemoteObject remote_object_at(int memory, uint64_t start) {
    g_autoptr(GArray) segments = remote_segments(memory, start);
    FOR_EACH_VALUE (Elf64_Phdr, segment, segments)
        if (segment->p_type == PT_DYNAMIC)
            return (RemoteObject){start, start + segment->p_vaddr, ""};
    return (RemoteObject){.name = ""};
}

GArray *remote_objects(int memory, const RemoteObject *loader) {
    GArray *objects = ARRAY_OF(RemoteObject);
    struct r_debug list = {0};
    remote_read(memory, remote_symbol(memory, loader, "_r_debug").address, &list, sizeof list);
    for (struct link_map entry = {.l_next = list.r_map};
         objects->len < MOST_OBJECTS &&
         remote_read(memory, (uintptr_t)entry.l_next, &entry, sizeof entry);) {
        char name[PATH_MAX] = "";
        if (pread(memory, name, sizeof name - 1, (off_t)entry.l_name) < 0) break;
        APPEND(RemoteObject, objects, entry.l_addr, (uintptr_t)entry.l_ld, g_intern_string(name));
    }
    return objects;
}

typedef struct {
    uint64_t symbols, names, versions, gnu_hash, hash;
} Tables;

/* The loader relocates these entries in place, except where the section is read-only. */
static Tables tables_of(int memory, const RemoteObject *object) {
    Tables tables = {0};
    Elf64_Dyn entry;
    for (int i = 0; i < MOST_DYNAMIC &&
                    remote_read(memory, object->dynamic + i * sizeof entry, &entry, sizeof entry) &&
                    entry.d_tag != DT_NULL;
         i++) {
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < object->bias ? object->bias : 0);
        if (entry.d_tag == DT_SYMTAB) tables.symbols = address;
        if (entry.d_tag == DT_STRTAB) tables.names = address;
        if (entry.d_tag == DT_VERSYM) tables.versions = address;
        if (entry.d_tag == DT_GNU_HASH) tables.gnu_hash = address;
        if (entry.d_tag == DT_HASH) tables.hash = address;
    }
    return tables;
}

/* The run of symbol indexes that may hold `name`. */
static void candidates(int memory, const Tables *tables, const char *name, uint32_t *first,
                       uint32_t *end) {
    struct {
        uint32_t buckets, first_hashed, filter_words, shift;
    } head = {0};
    *first = 0, *end = tables->gnu_hash ? 0 : number_at(memory, tables->hash + 4);
    if (!remote_read(memory, tables->gnu_hash, &head, sizeof head) || !head.buckets) return;
    uint32_t hash = 5381;
    while (*name) hash = hash * 33 + (uint8_t)*name++;
    uint64_t buckets = tables->gnu_hash + sizeof head + 8UL * head.filter_words,
             chain = buckets + 4UL * head.buckets - 4UL * head.first_hashed;
    *end = *first = number_at(memory, buckets + 4UL * (hash % head.buckets));
    while (*first && *end - *first < LONGEST_CHAIN &&
           !(number_at(memory, chain + 4UL * (*end)++) & 1))
        continue;
}

RemoteSymbol remote_symbol(int memory, const RemoteObject *object, const char *name) {
    Tables tables = tables_of(memory, object);
    uint32_t index, end;
    Elf64_Sym symbol;
    char found[LONGEST_SYMBOL];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    for (candidates(memory, &tables, name, &index, &end);
         index < end &&
         remote_read(memory, tables.symbols + index * sizeof symbol, &symbol, sizeof symbol);
         index++)
        if (symbol.st_shndx != SHN_UNDEF &&
            remote_read(memory, tables.names + symbol.st_name, found, size) &&
            memcmp(found, name, size) == 0 &&
            !(tables.versions && number_at(memory, tables.versions + 2UL * index) & VERSION_HIDDEN))
            return (RemoteSymbol){object->bias + symbol.st_value, symbol.st_size};
    return (RemoteSymbol){0};
}
