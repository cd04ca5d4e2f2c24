#include "record/launch/folder.h"

#include "base/format.h"
#include "symbols/jit_dump.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A file of the user's may have a trace's suffix. A process that could not write leaves an empty
 * one. */
static bool is_foreign(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) return true;
    if (!g_str_has_suffix(path, TRACE_SUFFIX)) return false;
    char magic[sizeof TRACE_MAGIC - 1];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, magic, sizeof magic);
    close(file);
    return size > 0 && memcmp(magic, TRACE_MAGIC, size) != 0;
}

bool folder_holds_trace(const char *folder) {
    g_autoptr(GPtrArray) files = trace_files(folder), packs = trace_packs(folder);
    FOR_EACH (char, path, files)
        if (!is_foreign(path)) return true;
    return packs->len;
}

void folder_remove_trace(const char *folder) {
    jit_dump_remove(folder);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (trace_owns(name) && !is_foreign(path) && unlink(path) != 0 && errno != ENOENT)
            fail("cannot remove %s: %s", path, g_strerror(errno));
    }
}

const char *folder_prepare(const char *folder, bool appends, bool replaces) {
    for (int n = 1; !folder; n++) {
        folder =
            n == 1 ? TRACE_DEFAULT_FOLDER : g_intern_string(text(TRACE_DEFAULT_FOLDER "%d", n));
        if (!appends && !replaces && folder_holds_trace(folder)) folder = NULL;
    }
    if (g_str_has_prefix(folder, "~/")) /* a shell leaves --output=~/trace as it is */
        folder = g_intern_string(text("%s%s", g_get_home_dir(), folder + 1));
    if (g_file_test(folder, G_FILE_TEST_IS_REGULAR))
        fail("%s is a file; a trace is written to a folder", folder);
    g_autofree char *whole = g_canonicalize_filename(folder, NULL),
                    *parent = g_path_get_dirname(whole);
    if (g_mkdir_with_parents(parent, 0777) != 0 ||
        g_mkdir_with_parents(folder, TRACE_FOLDER_MODE) != 0 || access(folder, W_OK | X_OK) != 0)
        fail("cannot write to the folder %s: %s", folder, g_strerror(errno));
    if (!appends && !replaces && folder_holds_trace(folder))
        fail("%s holds an earlier trace; give --force to replace it, or --append to add to it",
             folder);
    if (replaces || !appends) folder_remove_trace(folder);
    /* Permissions do not tell of a read-only or virtual file system. */
    g_autofree char *probe = g_build_filename(folder, ".seep-XXXXXX", NULL);
    int file = g_mkstemp(probe);
    if (file < 0) fail("cannot write to the folder %s: %s", folder, g_strerror(errno));
    close(file);
    unlink(probe);
    return g_intern_string(folder);
}
