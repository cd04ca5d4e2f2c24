#include "symbols/module.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/dwarf.h"
#include "symbols/internal.h"
#include "symbols/stored_names.h"

#include <fcntl.h>
#include <libiberty/demangle.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCAL_RANK = 16 };

typedef struct {
    uint64_t start, size;
    const char *name;
    int rank; /* among aliases, the lowest is shown */
} Symbol;

struct Module {
    ModuleNote note;
    bool opened, is_quick;
    unsigned flags; /* that all its frames have */
    Dwfl_Module *elf;
    GArray *functions, *variables, *thread_locals; /* Symbol, by address */
    DebugInfo *debug;
    VariableIndex index;
    StoredNames *stored; /* NULL unless the file is missing, and the trace has them */
    const char *lack;    /* what to say of a missing file, once a name is wanted in vain */
    Shapes *shapes;
    bool has_sought_debug, has_sought_shapes;
    GHashTable *frames, *fields; /* by offset */
};

static GPtrArray *warnings(void) {
    static GPtrArray *all;
    return all ? all : (all = g_ptr_array_new());
}

const GPtrArray *module_warnings(void) { return warnings(); }

static Module *module_new(const ModuleNote *note) {
    Module module = {.note = *note,
                     .functions = ARRAY_OF(Symbol),
                     .variables = ARRAY_OF(Symbol),
                     .thread_locals = ARRAY_OF(Symbol),
                     .frames = g_hash_table_new(NULL, NULL),
                     .fields = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&module, sizeof module);
}

Module *module_for(const ModuleNote *note) {
    static GHashTable *modules;
    if (!modules) modules = g_hash_table_new(NULL, NULL);
    const char *key = g_intern_string(
        text("%s %s %lu %lu %u", note->path, note->build_id, note->size, note->mtime, note->flags));
    Module *module = g_hash_table_lookup(modules, key);
    if (!module) g_hash_table_insert(modules, (void *)key, module = module_new(note));
    return module;
}

/* libdw checks the debug files that it finds on disk, but not what a server sends. */
static bool has_foreign_debug_file(const Module *module) {
    Dwarf_Addr bias;
    if (!*module->note.build_id) return false;
    const char *found = build_id_of(dwarf_getelf(dwfl_module_getdwarf(module->elf, &bias)));
    return *found && strcmp(found, module->note.build_id) != 0;
}

static int by_address(const void *a, const void *b) {
    const Symbol *first = a, *second = b;
    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(second->rank, first->rank);
}

/* libdw's own look-up scans the whole table each time. */
static void sort_symbols(Module *module) {
    int count = dwfl_module_getsymtab(module->elf);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module->elf, i, &symbol, &start, &section, NULL, NULL);
        int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
        GArray *table = type == STT_FUNC     ? module->functions
                        : type == STT_OBJECT ? module->variables
                        : type == STT_TLS    ? module->thread_locals
                                             : NULL;
        if (table && *name && section != SHN_UNDEF && symbol.st_size)
            APPEND(Symbol, table, type == STT_TLS ? symbol.st_value : start, symbol.st_size, name,
                   (GELF_ST_BIND(symbol.st_info) == STB_LOCAL) * LOCAL_RANK +
                       (int)strspn(name, "_"));
    }
    g_array_sort(module->functions, by_address);
    g_array_sort(module->variables, by_address);
    g_array_sort(module->thread_locals, by_address);
}

static void warn(const char *sentence) {
    g_ptr_array_add(warnings(), (char *)intern_text(sentence, -1));
}

static void miss(Module *module) {
    if (module->lack) g_ptr_array_add(warnings(), (char *)module->lack);
    module->lack = NULL;
}

static bool is_packed_with_zstd(const char *path) {
    enum { ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return false;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    GElf_Chdr header;
    bool is_packed = false;
    for (Elf_Scn *section = NULL; !is_packed && (section = elf_nextscn(elf, section));)
        is_packed = gelf_getchdr(section, &header) && header.ch_type == ZSTD;
    elf_end(elf);
    close(file);
    return is_packed;
}

static bool has_unreadable_lines(const Module *module) {
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module->elf, &bias);
    Dwarf_CU *unit;
    if (dwarf && dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, NULL, NULL) == 0) return false;
    const char *own = NULL, *separate = NULL;
    dwfl_module_info(module->elf, NULL, NULL, NULL, NULL, NULL, &own, &separate);
    return is_packed_with_zstd(own) || is_packed_with_zstd(separate);
}

static void open_module(Module *module) {
    const ModuleNote *note = &module->note;
    module->opened = true;
    bool exists = false;
    g_autofree char *rooted = g_strconcat(module_sysroot ? module_sysroot : "", note->path, NULL);
    module->flags = classify_module(note);
    g_autofree char *path = NULL;
    int file = files_open(note, &path, &exists);
    if (file >= 0) {
        Dwfl *session = files_session(module->is_quick);
        module->elf = dwfl_report_elf(session, note->path, path ? path : rooted, file, 0, true);
        dwfl_report_end(session, NULL, NULL);
    }
    if (module->elf && !module->is_quick && has_foreign_debug_file(module)) {
        module->elf = NULL;
        warn(text("the debug file for %s is from another build, so its frames are offsets",
                  note->path));
    } else if (module->elf) {
        sort_symbols(module);
        if (module->is_quick) return;
        if (has_unreadable_lines(module))
            warn(text("the debug information of %s is compressed with zstd, which this libdw "
                      "cannot read, so its frames have no lines; "
                      "objcopy --decompress-debug-sections unpacks it",
                      note->path));
    } else if (!g_str_has_prefix(note->path, "linux-")) { /* the vDSO has no file */
        module->lack = intern_text(
            text("%s %s, so its frames are offsets; --sysroot can point at a copy%s", note->path,
                 exists ? "has changed since it was traced" : "is missing",
                 *note->build_id ? text(", or at a debug file, with build ID %s", note->build_id)
                                 : ""),
            -1);
        if (!note->names || !(module->stored = stored_names_read(note->names))) miss(module);
    }
}

bool module_mentions(Module *module, const char *words) {
    if (!module->opened) open_module(module);
    GElf_Addr bias;
    Elf *elf = module->elf ? dwfl_module_getelf(module->elf, &bias) : NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf_Data *data =
            gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
                    (header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC
                ? elf_rawdata(section, NULL)
                : NULL;
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, words, strlen(words)))
            return true;
    }
    return false;
}

/* Only a symbol that covers the offset: in a stripped file, the nearest one is a wrong name. */
static const Symbol *symbol_at(const GArray *table, uint64_t offset) {
    const Symbol *symbols = (Symbol *)table->data;
    size_t low = 0, high = table->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low && offset - symbols[low - 1].start < symbols[low - 1].size ? &symbols[low - 1]
                                                                          : NULL;
}

/* ".cold", ".isra.0" and "@VERSION" name parts and copies of one thing. */
static const char *whole_symbol(const char *name) {
    const GRegex *suffix =
        regex_for(MATCH_CASE
                  "(\\.(cold|isra|part|constprop|lto_priv|localalias|llvm|[0-9]+$)\\b|@@?[A-Z]).*");
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *whole = g_regex_replace_literal(suffix, valid, -1, 0, "", 0, NULL);
    return g_intern_string(whole);
}

static const char *demangled(const char *symbol) {
    g_autofree char *plain =
        *symbol == '_' ? cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO) : NULL;
    return plain ? intern_text(plain, -1) : symbol;
}

Module *module_running_here(const char *path) {
    static GHashTable *by_path;
    if (!by_path) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    Module *module = g_hash_table_lookup(by_path, path);
    struct stat status;
    if (module || stat(path, &status) != 0) return module;
    module = module_new(&(ModuleNote){.path = g_intern_string(path),
                                      .build_id = "",
                                      .size = status.st_size,
                                      .mtime = status.st_mtime});
    module->is_quick = true;
    g_hash_table_insert(by_path, (char *)module->note.path, module);
    return module;
}

Variable module_variable(Module *module, uint64_t offset, bool thread_local) {
    if (module && !module->opened) open_module(module);
    const Variable *stored =
        module && module->stored
            ? g_hash_table_lookup(module->stored->variables[thread_local], GSIZE_TO_POINTER(offset))
            : NULL;
    if (stored) return *stored;
    const Symbol *symbol =
        module ? symbol_at(thread_local ? module->thread_locals : module->variables, offset) : NULL;
    if (!symbol) return (Variable){0};
    const char *name = demangled(whole_symbol(symbol->name));
    const char *tag = g_str_has_suffix(name, "]") ? g_strrstr(name, "[abi:") : NULL;
    Variable variable = {tag ? intern_text(name, tag - name) : name, symbol->start};
    if (thread_local || module->is_quick) return variable;
    Field *field = g_hash_table_lookup(module->fields, GSIZE_TO_POINTER(offset));
    if (!field) {
        Field found = field_at(&module->index, module->elf, symbol->start, offset - symbol->start);
        g_hash_table_insert(module->fields, GSIZE_TO_POINTER(offset),
                            field = g_memdup2(&found, sizeof found));
    }
    variable.field = *field;
    return variable;
}

uint64_t module_variable_offset(Module *module, const char *name) {
    if (!module) return 0;
    if (!module->opened) open_module(module);
    FOR_EACH_VALUE (Symbol, symbol, module->variables)
        if (g_str_equal(symbol->name, name)) return symbol->start;
    return 0;
}

bool module_has_function(Module *module, const char *name) {
    if (!module->opened) open_module(module);
    FOR_EACH_VALUE (Symbol, symbol, module->functions)
        if (g_str_equal(symbol->name, name)) return true;
    return false;
}

uint64_t module_bias(Module *module, uint64_t start) {
    if (!module->opened) open_module(module);
    GElf_Addr unused;
    Elf *elf = module->elf ? dwfl_module_getelf(module->elf, &unused) : NULL;
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD) return start - (segment.p_vaddr - segment.p_offset);
    return start;
}

const Link *module_link(Module *module, uint64_t offset) {
    if (!module->opened) open_module(module);
    const Symbol *symbol = symbol_at(module->variables, offset);
    if (symbol && !module->has_sought_shapes)
        module->shapes = shapes_new(module->elf), module->has_sought_shapes = true;
    return symbol && module->shapes
               ? shapes_in_variable(module->shapes, symbol->start, offset - symbol->start)
               : NULL;
}

static const Frame *make_frame(const Module *module, const Scope *scope, uint64_t offset,
                               bool inlined) {
    Frame frame = {.module = intern_text(module->note.path, -1),
                   .line = scope->line,
                   .file = scope->file ? intern_text(scope->file, -1) : NULL,
                   .offset = scope->line ? 0 : offset};
    if (scope->name) {
        frame.symbol = whole_symbol(scope->name);
        frame.function = demangled(frame.symbol);
    }
    if (!julia_frame(&frame)) frame.flags = classify_native(&frame, module->flags);
    frame.flags |= inlined ? IS_INLINED : 0;
    return frame_intern(frame);
}

/* Returns how many, the outermost last. */
static int scopes_at(Module *module, uint64_t offset, bool needs_lines,
                     Scope scopes[static MAX_SCOPES]) {
    if (!module->opened) open_module(module);
    const GArray *stored =
        module->stored ? g_hash_table_lookup(module->stored->scopes, GSIZE_TO_POINTER(offset))
                       : NULL;
    for (guint i = 0; stored && i < stored->len; i++) {
        StoredScope each = AT(StoredScope, stored, i);
        scopes[i] = (Scope){.name = each.name, .file = each.file, .line = (int)each.line};
    }
    if (stored) return (int)stored->len;
    miss(module);
    if (needs_lines && module->elf && !module->has_sought_debug)
        module->debug = debug_info_open(module->elf), module->has_sought_debug = true;
    int count = needs_lines && module->debug ? debug_info_scopes(module->debug, offset, scopes) : 1;
    const Symbol *symbol = symbol_at(module->functions, offset);
    Scope *outer = &scopes[count - 1];
    /* Julia spells out the punctuation in its symbols, and keeps it in DWARF. */
    if (symbol && !(outer->name && is_julia_source(outer->file))) outer->name = symbol->name;
    return count;
}

const Stack *module_function(Module *module, uint64_t offset) {
    Scope scopes[MAX_SCOPES] = {0};
    int count = scopes_at(module, offset, false, scopes);
    const Frame *frame =
        make_frame(module, &(Scope){.name = scopes[count - 1].name}, offset, false);
    return stack_intern(&frame, 1);
}

const Stack *module_frames(Module *module, uint64_t offset) {
    const Stack *known = g_hash_table_lookup(module->frames, GSIZE_TO_POINTER(offset));
    if (known) return known;
    Scope scopes[MAX_SCOPES] = {0};
    int count = scopes_at(module, offset, true, scopes);
    const Frame *frames[MAX_SCOPES];
    for (int i = 0; i < count; i++)
        frames[i] = make_frame(module, &scopes[i], offset, i < count - 1);
    known = stack_intern(frames, count);
    g_hash_table_insert(module->frames, GSIZE_TO_POINTER(offset), (void *)known);
    return known;
}

/* ---- Storing names ---- */

static GArray *scopes_to_store(Module *module, uint64_t offset) {
    TEXT_SCOPE;
    Scope scopes[MAX_SCOPES] = {0};
    GArray *stored = ARRAY_OF(StoredScope);
    for (int i = 0, count = scopes_at(module, offset, module->flags != IS_INTERPRETER, scopes);
         i < count; i++)
        APPEND(StoredScope, stored, g_intern_string(scopes[i].name),
               g_intern_string(scopes[i].file), MAX(scopes[i].line, 0));
    return stored;
}

void module_store_names(Module *module, GHashTable *frames, GHashTable *const variables[2]) {
    if (!module->opened) open_module(module);
    if (!module->elf) return;
    StoredNames *names = stored_names_read(module->note.names) ?: stored_names_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, frames);
    for (void *offset; g_hash_table_iter_next(&each, &offset, NULL);)
        if (!g_hash_table_contains(names->scopes, offset))
            g_hash_table_insert(names->scopes, offset,
                                scopes_to_store(module, GPOINTER_TO_SIZE(offset)));
    for (int thread_local = 0; thread_local < 2; thread_local ++) {
        g_hash_table_iter_init(&each, variables[thread_local]);
        for (void *offset; g_hash_table_iter_next(&each, &offset, NULL);) {
            Variable variable = module_variable(module, GPOINTER_TO_SIZE(offset), thread_local);
            g_hash_table_insert(names->variables[thread_local], offset,
                                g_memdup2(&variable, sizeof variable));
        }
    }
    stored_names_write(names, module->note.names);
    stored_names_free(names);
}
