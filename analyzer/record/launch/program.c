#include "record/launch/program.h"

#include "base/format.h"
#include "base/units.h"
#include "record/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* A file of that name which a shell would find and fail to run, or NULL. */
static const char *unrunnable(const char *name) {
    if (strchr(name, '/')) return access(name, F_OK) == 0 || errno == EACCES ? name : NULL;
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "", ":", 0);
    for (char **folder = folders; *folder; folder++) {
        const char *path = text("%s/%s", **folder ? *folder : ".", name);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) return path;
    }
    return NULL;
}

static const char *hint_for(const char *name) {
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR)) return text("; did you mean ./%s?", name);
    if (g_regex_match_simple("^\\w+=", name, G_REGEX_RAW, 0))
        return "; set variables before 'seep', or use env";
    if (strchr(name, ' ')) return "; give its arguments as separate words, or use sh -c";
    return "";
}

char *program_find(const char *name, int *status) {
    char *path = g_find_program_in_path(name);
    if (path) return path;
    const char *found = unrunnable(name);
    if (found)
        say("%s is %s", found,
            g_file_test(found, G_FILE_TEST_IS_DIR) ? "a folder" : "not executable");
    else
        say("%s: command not found%s", masked(name), hint_for(name));
    *status = found ? EXIT_NOT_EXECUTABLE : EXIT_NOT_FOUND;
    return NULL;
}

static const char *preloadable(const char *path) {
    if (strpbrk(path, ": "))
        fail("LD_PRELOAD cannot hold a path with a space or a colon: move %s", path);
    return g_intern_string(path);
}

const char *program_find_shim(bool is_for_preload) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (!self) fail("cannot find libseep.so, because /proc is not mounted");
    g_autofree char *folder = g_path_get_dirname(self);
    static const char *const places[] = {"libseep.so", "../lib/seep/libseep.so",
                                         "../libexec/seep/libseep.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_canonicalize_filename(places[i], folder);
        if (access(path, R_OK) == 0)
            return is_for_preload ? preloadable(path) : g_intern_string(path);
    }
    fail("libseep.so is neither in %s nor in ../lib/seep or ../libexec/seep from there", folder);
}

const char *program_find_allocator(const char *typed) {
    bool is_jemalloc = is_word(typed, "jemalloc");
    g_autofree char *path = is_jemalloc ? NULL : realpath(typed, NULL);
    const char *library = is_jemalloc ? "libjemalloc.so.2" : path ? path : typed;
    /* Ask the loader itself whether it can preload the library. */
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "LD_PRELOAD", preloadable(library), true);
    environment = g_environ_setenv(environment, "LD_TRACE_LOADED_OBJECTS", "1", true);
    g_autofree char *listing = NULL;
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_spawn_sync(NULL, (char *[]){self, NULL}, environment, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                 &listing, NULL, NULL, NULL);
    if (listing && strstr(listing, library)) return preloadable(library);
    if (is_jemalloc) fail("--allocator: jemalloc is not installed (on Debian: libjemalloc2)");
    fail("--allocator: '%s' is not jemalloc, or the path of a shared library", typed);
}

const char *program_obstacle(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    size_t count = 0;
    bool is_elf = elf_kind(elf) == ELF_K_ELF && elf_getphdrnum(elf, &count) == 0, dynamic = false;
    for (GElf_Phdr header; is_elf && count--;)
        dynamic |= gelf_getphdr(elf, (int)count, &header) && header.p_type == PT_INTERP;
    const char *obstacle = !is_elf                            ? NULL
                           : gelf_getclass(elf) != ELFCLASS64 ? "is a 32-bit program"
                           : !dynamic ? "is statically linked, so it cannot load libseep.so"
                                      : NULL;
    elf_end(elf);
    close(file);
    return obstacle;
}

/* What a script's first line names, or NULL. */
static const char *interpreter_of(const char *path) {
    char line[256] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool is_script = read(file, line, sizeof line - 1) > 2 && g_str_has_prefix(line, "#!");
    close(file);
    const char *start = line + 2 + strspn(line + 2, " \t");
    return is_script ? text("%.*s", (int)strcspn(start, " \t\n"), start) : NULL;
}

const char *program_why_failed(const char *path, int error) {
    const char *interpreter = interpreter_of(path);
    if (error != ENOENT) return g_strerror(error);
    if (!interpreter) return "the loader that it names is missing: it was built for another system";
    if (g_str_has_suffix(interpreter, "\r")) return "the script has Windows line endings";
    return text("its interpreter %s is missing", interpreter);
}

const char *program_why_untraced(const char *path, const char *folder) {
    path = interpreter_of(path) ?: path;
    struct stat status = {0};
    stat(path, &status);
    if (access(folder, F_OK) != 0) return text("the folder %s was deleted", folder);
    if (program_obstacle(path)) return text("%s %s", path, program_obstacle(path));
    if (status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0)
        return text("%s is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD",
                    path);
    return text("%s did not load libseep.so, or could not write to %s", path, folder);
}
