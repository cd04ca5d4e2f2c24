#include "symbols/jit_dump.h"

#include "base/format.h"

#include <string.h>
#include <sys/stat.h>

enum { MAGIC = 0x4A695444, CODE_LOAD = 0 };

typedef struct {
    uint32_t magic, version, size;
} FileHeader;

/* Every kind of record starts with the first three fields. A name and the code follow this one. */
typedef struct {
    uint32_t kind, size;
    uint64_t time;
    uint32_t pid, thread;
    uint64_t mapped_at, start, code_size, index;
} CodeLoad;

/* Julia numbers its functions as it compiles them, and so differently in each process. */
static const char *stable_name(const char *name, size_t length) {
    name = intern_text(name, (gssize)length);
    const char *last = strrchr(name, '_');
    bool numbered = (g_str_has_prefix(name, "julia_") || g_str_has_prefix(name, "jfptr_") ||
                     g_str_has_prefix(name, "japi")) &&
                    last && last[1] && !last[1 + strspn(last + 1, "0123456789")];
    return numbered ? intern_text(name, last - name) : name;
}

static void add_functions(GArray *dump, const char *bytes, size_t size) {
    FileHeader header;
    if (size < sizeof header) return;
    memcpy(&header, bytes, sizeof header);
    CodeLoad record;
    for (size_t at = header.size; header.magic == MAGIC && at + sizeof record <= size;
         at += record.size) {
        memcpy(&record, bytes + at, sizeof record);
        if (record.size < offsetof(CodeLoad, pid) || record.size > size - at) return;
        if (record.kind != CODE_LOAD || record.size <= sizeof record) continue;
        const char *name = bytes + at + sizeof record;
        size_t length = strnlen(name, record.size - sizeof record);
        if (length)
            APPEND(GeneratedCode, dump, record.start, record.code_size, stable_name(name, length));
    }
}

static bool written_by(const Image *image, const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           written_while_alive(image, &status);
}

GArray *jit_dump_read(const Image *image) {
    GArray *dump = ARRAY_OF(GeneratedCode);
    g_autofree char *root =
        g_build_filename(g_getenv("JITDUMPDIR") ?: g_get_home_dir(), ".debug/jit", NULL);
    g_autoptr(GDir) runs = g_dir_open(root, 0, NULL);
    for (const char *run; runs && (run = g_dir_read_name(runs));) {
        const char *path = text("%s/%s/jit-%d.dump", root, run, image->header.pid);
        g_autofree char *bytes = NULL;
        gsize size;
        if (written_by(image, path) && g_file_get_contents(path, &bytes, &size, NULL))
            add_functions(dump, bytes, size);
    }
    return dump;
}
