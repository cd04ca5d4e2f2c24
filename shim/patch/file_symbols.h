/* The symbols in a loaded object's file. Most of them are not in its memory. */
#pragma once

#include "base/base.h"

#include <link.h>

typedef struct {
    const uint8_t *bytes; /* the whole file, mapped */
    size_t size;
    const ElfW(Sym) * first, *end;
    const char *names;
    size_t names_size;
    uintptr_t bias;
    bool is_stripped; /* it names only what it exports */
} FileSymbols;

/* Its full table, or else the dynamic one. Returns false if the file has neither. */
bool file_symbols_open(FileSymbols *file, const char *path, uintptr_t bias);
void file_symbols_close(FileSymbols *file);

/* "" unless the file defines the symbol. */
INLINE const char *file_symbol_name(const FileSymbols *file, const ElfW(Sym) * symbol) {
    return symbol->st_shndx != SHN_UNDEF && symbol->st_name < file->names_size
               ? file->names + symbol->st_name
               : "";
}

/* Where the loaded segment that holds a function ends. NULL unless the function in memory is the
 * file's: the file may have been replaced, or a debugger may have changed the code. */
const uint8_t *file_code_end(const FileSymbols *file, const ElfW(Sym) * function);
