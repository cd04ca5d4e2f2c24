#include "patch/file_symbols.h"

#include "base/sys.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* NULL unless all of it is in the file. */
static const void *part(const FileSymbols *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

static bool find_table(FileSymbols *file, uint32_t type) {
    const ElfW(Ehdr) *header = part(file, 0, sizeof *header);
    const ElfW(Shdr) *sections =
        header ? part(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (int i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type != type || sections[i].sh_link >= header->e_shnum) continue;
        const ElfW(Shdr) *names = &sections[sections[i].sh_link];
        file->first = part(file, sections[i].sh_offset, sections[i].sh_size);
        file->names = part(file, names->sh_offset, file->names_size = names->sh_size);
        if (!file->first || !file->names || !names->sh_size || file->names[names->sh_size - 1])
            return false;
        file->end = file->first + sections[i].sh_size / sizeof *file->first;
        return true;
    }
    return false;
}

bool file_symbols_open(FileSymbols *file, const char *path, uintptr_t bias) {
    long descriptor = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return false;
    struct stat status = {0};
    sys(fstat, descriptor, &status);
    long at = sys(mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    sys(close, descriptor);
    if (at < 0) return false;
    *file = (FileSymbols){(uint8_t *)at, status.st_size, .bias = bias};
    file->is_stripped = !find_table(file, SHT_SYMTAB);
    if (!file->is_stripped || find_table(file, SHT_DYNSYM)) return true;
    file_symbols_close(file);
    return false;
}

void file_symbols_close(FileSymbols *file) { sys(munmap, file->bytes, file->size); }

static bool is_mapped(uintptr_t start, size_t size) {
    for (uintptr_t page = start & -sys_page_size(); page < start + size; page += sys_page_size())
        if (!sys_readable(page)) return false;
    return true;
}

const uint8_t *file_code_end(const FileSymbols *file, const ElfW(Sym) * function) {
    const ElfW(Ehdr) *header = (const void *)file->bytes;
    const ElfW(Phdr) *segments = part(file, header->e_phoff, header->e_phnum * sizeof *segments);
    for (int i = 0; segments && i < header->e_phnum; i++) {
        uint64_t within = function->st_value - segments[i].p_vaddr, size = function->st_size;
        if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X) ||
            within >= segments[i].p_filesz || size > segments[i].p_filesz - within)
            continue;
        const uint8_t *own = part(file, segments[i].p_offset + within, size),
                      *loaded = (uint8_t *)(file->bias + function->st_value);
        return own && size && is_mapped((uintptr_t)loaded, size) && memcmp(own, loaded, size) == 0
                   ? loaded - within + segments[i].p_filesz
                   : NULL;
    }
    return NULL;
}
