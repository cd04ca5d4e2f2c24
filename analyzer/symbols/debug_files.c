#include "symbols/debug_files.h"

#include "base/format.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *module_sysroot;

const char *build_id_of(Elf *elf) {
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

/* Tries the file's place under the sysroot, the top of the sysroot, its place here, and its copy.
 */
static int open_by_path(const ModuleNote *note, char **path, bool *exists) {
    char *places[] = {module_sysroot ? inside_sysroot(note->path) : NULL,
                      module_sysroot ? inside_sysroot(text("/%s", base_name(note->path))) : NULL,
                      g_strdup(note->path), g_strdup(note->copy)};
    int file = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (file < 0 && places[i] && (file = open_if_same(note, places[i], exists)) >= 0)
            *path = g_strdup(places[i]);
        g_free(places[i]);
    }
    return file;
}

static bool has_symbol_table(Elf *elf) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB) return true;
    return false;
}

/* The paths of the files anywhere under the sysroot, by their build IDs. Those near its top come
 * first, and so many names are looked at: it may be a whole system's root. */
static GHashTable *index_sysroot(void) {
    enum { MOST_NAMES = 50000 };
    GHashTable *paths = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    if (module_sysroot) g_ptr_array_add(folders, g_strdup(module_sysroot));
    for (guint next = 0, seen = 0; next < folders->len; next++) {
        g_autoptr(GDir) listing = g_dir_open(folders->pdata[next], 0, NULL);
        for (const char *name;
             listing && seen++ < MOST_NAMES && (name = g_dir_read_name(listing));) {
            TEXT_SCOPE;
            const char *place = text("%s/%s", (char *)folders->pdata[next], name);
            struct stat status;
            if (lstat(place, &status) == 0 && S_ISDIR(status.st_mode))
                g_ptr_array_add(folders, g_strdup(place));
            /* The kernel's own files have no size, and reading some of them waits. */
            int file = stat(place, &status) == 0 && S_ISREG(status.st_mode) && status.st_size
                           ? open(place, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                           : -1;
            if (file < 0) continue;
            Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
            void *id = (void *)g_intern_string(build_id_of(elf));
            if (*(char *)id)
                g_hash_table_insert(
                    paths, id, g_slist_append(g_hash_table_lookup(paths, id), g_strdup(place)));
            elf_end(elf);
            close(file);
        }
    }
    return paths;
}

static const GSList *copies_of(const char *build_id) {
    static GHashTable *paths;
    if (!paths) paths = index_sysroot();
    return g_hash_table_lookup(paths, g_intern_string(build_id));
}

const GSList *files_that_begin_like(void *head, size_t size) {
    elf_version(EV_CURRENT);
    Elf64_Ehdr *header = head;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0; /* its sections are not there */
    Elf *elf = elf_memory(head, size);
    const char *build_id = build_id_of(elf);
    elf_end(elf);
    return copies_of(build_id);
}

/* A file is known by its build ID, under any name. */
static int open_loose(const char *build_id, bool needs_symbols, char **path) {
    for (const GSList *copy = copies_of(build_id); copy; copy = copy->next) {
        int file = open(copy->data, O_RDONLY | O_CLOEXEC);
        if (file < 0) continue;
        Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
        bool will_do = !needs_symbols || has_symbol_table(elf);
        elf_end(elf);
        if (will_do) return *path = g_strdup(copy->data), file;
        close(file);
    }
    return -1;
}

static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file_name, const char *link, GElf_Word checksum,
                           char **path) {
    /* libdw asks here for a debug file's own supplement too, once it has the debug file. */
    const char *known = NULL;
    Dwarf_Addr bias, debug_bias;
    dwfl_module_info(module, NULL, NULL, NULL, &debug_bias, NULL, NULL, &known);
    int file = !known && debug_bias == (Dwarf_Addr)-1
                   ? open_loose(build_id_of(dwfl_module_getelf(module, &bias)), true, path)
                   : -1;
    return file >= 0 ? file
                     : dwfl_standard_find_debuginfo(module, data, name, base, file_name, link,
                                                    checksum, path);
}

static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file_name, const char *link, GElf_Word checksum, char **path) {
    (void)module, (void)data, (void)name, (void)base, (void)file_name, (void)link, (void)checksum,
        (void)path;
    return -1;
}

Dwfl *files_session(bool is_quick) {
    static char *folders;
    static const Dwfl_Callbacks callbacks[] = {{.find_elf = dwfl_build_id_find_elf,
                                                .find_debuginfo = find_debug_file,
                                                .debuginfo_path = &folders},
                                               {.find_debuginfo = find_nothing}};
    if (!folders)
        folders = g_strdup_printf(":.debug:%s/usr/lib/debug:%s:/usr/lib/debug",
                                  module_sysroot ?: "", module_sysroot ?: "/usr/lib/debug");
    return dwfl_begin(&callbacks[is_quick]);
}

/* Looks in the build ID folders, and then asks the servers in DEBUGINFOD_URLS. */
static int open_by_build_id(const ModuleNote *note, char **path) {
    size_t size = strlen(note->build_id) / 2;
    if (size < 2) return -1;
    g_autofree uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = g_ascii_xdigit_value(note->build_id[2 * i]) << 4 |
                   g_ascii_xdigit_value(note->build_id[2 * i + 1]);
    Dwfl *session = files_session(false);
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

int files_open(const ModuleNote *note, char **path, bool *exists) {
    elf_version(EV_CURRENT);
    int file = open_by_path(note, path, exists);
    if (file < 0) file = open_loose(note->build_id, true, path);
    if (file < 0) file = open_by_build_id(note, path);
    return file < 0 ? open_loose(note->build_id, false, path) : file;
}
