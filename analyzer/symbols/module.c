#include "symbols/module.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/dwarf.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOCAL_RANK = 16 };

typedef struct {
    uint64_t start, size;
    const char *name;
    int rank; /* among aliases, the lowest is shown */
} Symbol;

struct Module {
    ModuleNote note;
    bool opened;
    unsigned flags; /* that all its frames have */
    Dwfl_Module *elf;
    GArray *functions, *variables, *thread_locals; /* Symbol, by address */
    DebugInfo *debug;
    GHashTable *frames; /* by offset */
};

const char *module_sysroot;

static GPtrArray *warnings(void) {
    static GPtrArray *all;
    return all ? all : (all = g_ptr_array_new());
}

const GPtrArray *module_warnings(void) { return warnings(); }

Module *module_for(const ModuleNote *note) {
    static GHashTable *modules;
    if (!modules) modules = g_hash_table_new(NULL, NULL);
    const char *key = g_intern_string(
        text("%s %s %lu %lu %u", note->path, note->build_id, note->size, note->mtime, note->flags));
    Module *module = g_hash_table_lookup(modules, key);
    if (module) return module;
    module = g_new(Module, 1);
    *module = (Module){.note = *note,
                       .functions = ARRAY_OF(Symbol),
                       .variables = ARRAY_OF(Symbol),
                       .thread_locals = ARRAY_OF(Symbol),
                       .frames = g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(modules, (void *)key, module);
    return module;
}

/* In hexadecimal; "" for none. */
static const char *build_id_of(Elf *elf) {
    const uint8_t *bytes;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, (const void **)&bytes) : 0;
    g_autoptr(GString) hex = g_string_new(NULL);
    for (ssize_t i = 0; i < size; i++) g_string_append_printf(hex, "%02x", bytes[i]);
    return text("%s", hex->str);
}

static bool has_build_id(int file, const char *wanted) {
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool same = strcmp(build_id_of(elf), wanted) == 0;
    elf_end(elf);
    return same;
}

/* libdw checks the debug files that it finds on disk, but not what a server sends. */
static bool has_foreign_debug_file(const Module *module) {
    Dwarf_Addr bias;
    if (!*module->note.build_id) return false;
    const char *found = build_id_of(dwarf_getelf(dwfl_module_getdwarf(module->elf, &bias)));
    return *found && strcmp(found, module->note.build_id) != 0;
}

/* Returns the descriptor if `path` is the very file that ran, else -1. */
static int open_if_same(const ModuleNote *note, const char *path, bool *exists) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return -1;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return -1;
    *exists = true;
    if (*note->build_id
            ? has_build_id(file, note->build_id)
            : (uint64_t)status.st_size == note->size && (uint64_t)status.st_mtime == note->mtime)
        return file;
    close(file);
    return -1;
}

/* Another machine's absolute symbolic links lead into its own root, not into this one. */
static char *inside_sysroot(const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int root = open(module_sysroot, O_PATH | O_CLOEXEC);
    int file = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    char *resolved = file < 0 ? NULL : g_file_read_link(text("/proc/self/fd/%d", file), NULL);
    if (file >= 0) close(file);
    if (root >= 0) close(root);
    return resolved ? resolved : g_strconcat(module_sysroot, path, NULL);
}

/* Tries the file's place under the sysroot, the top of the sysroot, and its place here. */
static int open_by_path(const ModuleNote *note, char **path, bool *exists) {
    char *places[] = {module_sysroot ? inside_sysroot(note->path) : NULL,
                      module_sysroot ? inside_sysroot(text("/%s", base_name(note->path))) : NULL,
                      g_strdup(note->path)};
    int file = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (file < 0 && places[i] && (file = open_if_same(note, places[i], exists)) >= 0)
            *path = g_strdup(places[i]);
        g_free(places[i]);
    }
    return file;
}

static Dwfl *new_session(void) {
    static char *folders;
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .debuginfo_path = &folders};
    if (!folders)
        folders = g_strdup_printf(":.debug:%s/usr/lib/debug:/usr/lib/debug",
                                  module_sysroot ? module_sysroot : "");
    return dwfl_begin(&callbacks);
}

/* Looks in the build ID folders, and then asks the servers in DEBUGINFOD_URLS. */
static int open_by_build_id(const ModuleNote *note, char **path) {
    size_t size = strlen(note->build_id) / 2;
    if (size < 2) return -1;
    g_autofree uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = g_ascii_xdigit_value(note->build_id[2 * i]) << 4 |
                   g_ascii_xdigit_value(note->build_id[2 * i + 1]);
    Dwfl *session = new_session();
    Dwfl_Module *probe = dwfl_report_module(session, "", 0, 1);
    dwfl_module_report_build_id(probe, bytes, size, 0);
    void *unused = NULL;
    Elf *elf = NULL;
    int file = dwfl_build_id_find_elf(probe, &unused, "", 0, path, &elf);
    elf_end(elf);
    if (file < 0) file = dwfl_standard_find_debuginfo(probe, &unused, "", 0, NULL, NULL, 0, path);
    dwfl_end(session);
    if (file < 0 || has_build_id(file, note->build_id)) return file;
    close(file);
    return -1;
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

/* An allocator that is linked in under a prefix, as Rust's jemallocator and Arrow's are, leaves
 * malloc to libc. So the shim sees nothing amiss, and only the file's symbols tell. */
static void look_for_private_allocator(const Module *module) {
    const char *found = NULL;
    FOR_EACH_VALUE (Symbol, symbol, module->functions) {
        const char *name = symbol->name;
        if (g_str_equal(name, "malloc") && symbol->rank < LOCAL_RANK) return;
        if (g_str_has_suffix(name, "_mallocx") && (strstr(name, "je_") || strstr(name, "jem_")))
            found = "jemalloc";
        if (g_str_equal(name, "mi_malloc")) found = "mimalloc";
        if (g_str_equal(name, "tc_malloc")) found = "tcmalloc";
    }
    if (found)
        warn(text("%s has %s built in; its blocks are not recorded, and its memory shows as mmap",
                  module->note.path, found));
}

static void open_module(Module *module) {
    const ModuleNote *note = &module->note;
    module->opened = true;
    elf_version(EV_CURRENT);
    bool exists = false;
    g_autofree char *rooted = g_strconcat(module_sysroot ? module_sysroot : "", note->path, NULL);
    module->flags = classify_module(note, rooted);
    g_autofree char *path = NULL;
    int file = open_by_path(note, &path, &exists);
    if (file < 0) file = open_by_build_id(note, &path);
    if (file >= 0) {
        Dwfl *session = new_session();
        module->elf = dwfl_report_elf(session, note->path, path ? path : rooted, file, 0, true);
        dwfl_report_end(session, NULL, NULL);
    }
    if (module->elf && has_foreign_debug_file(module)) {
        module->elf = NULL;
        warn(text("the debug file for %s is from another build, so its frames are offsets",
                  note->path));
    } else if (module->elf) {
        sort_symbols(module);
        look_for_private_allocator(module);
    } else if (!g_str_has_prefix(note->path, "linux-")) { /* the vDSO has no file */
        warn(text("%s %s, so its frames are offsets; --sysroot can point at a copy", note->path,
                  exists ? "has changed since it was traced" : "is missing"));
    }
}

/* Only a symbol that covers the offset: in a stripped file, the nearest one is a wrong name. */
static const char *symbol_at(const GArray *table, uint64_t offset) {
    const Symbol *symbols = (Symbol *)table->data;
    size_t low = 0, high = table->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low && offset - symbols[low - 1].start < symbols[low - 1].size ? symbols[low - 1].name
                                                                          : NULL;
}

/* ".cold", ".isra.0" and "@VERSION" name parts and copies of one thing. */
static const char *whole_symbol(const char *name) {
    static GRegex *suffix;
    if (!suffix)
        suffix = g_regex_new(
            "(\\.(cold|isra|part|constprop|lto_priv|localalias|llvm|[0-9]+$)\\b|@@?[A-Z]).*", 0, 0,
            NULL);
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *whole = g_regex_replace_literal(suffix, valid, -1, 0, "", 0, NULL);
    return g_intern_string(whole);
}

static const char *demangled(const char *symbol) {
    g_autofree char *plain =
        *symbol == '_' ? cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO) : NULL;
    return plain ? intern_text(plain, -1) : symbol;
}

const char *module_variable(const char *path, uint64_t offset, bool thread_local) {
    static GHashTable *by_path;
    if (!by_path) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    Module *module = g_hash_table_lookup(by_path, path);
    struct stat status;
    if (!module && stat(path, &status) == 0) {
        module = module_for(&(ModuleNote){.path = g_intern_string(path),
                                          .build_id = "",
                                          .size = status.st_size,
                                          .mtime = status.st_mtime});
        g_hash_table_insert(by_path, (char *)module->note.path, module);
    }
    if (module && !module->opened) open_module(module);
    const char *name =
        module ? symbol_at(thread_local ? module->thread_locals : module->variables, offset) : NULL;
    return name ? demangled(whole_symbol(name)) : NULL;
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
    frame.flags = classify_native(&frame, module->flags) | (inlined ? IS_INLINED : 0);
    return frame_intern(frame);
}

const Stack *module_frames(Module *module, uint64_t offset) {
    const Stack *known = g_hash_table_lookup(module->frames, GSIZE_TO_POINTER(offset));
    if (known) return known;
    if (!module->opened) open_module(module);
    if (module->elf && !g_hash_table_size(module->frames))
        module->debug = debug_info_open(module->elf);
    Scope scopes[MAX_SCOPES] = {0};
    int count = module->debug ? debug_info_scopes(module->debug, offset, scopes) : 1;
    const char *symbol = symbol_at(module->functions, offset);
    if (symbol) scopes[count - 1].name = symbol;
    const Frame *frames[MAX_SCOPES];
    for (int i = 0; i < count; i++)
        frames[i] = make_frame(module, &scopes[i], offset, i < count - 1);
    known = stack_intern(frames, count);
    g_hash_table_insert(module->frames, GSIZE_TO_POINTER(offset), (void *)known);
    return known;
}
