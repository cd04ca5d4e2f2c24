#include "symbols/jit_dump.h"

#include "base/format.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where LLVM puts a folder for each run, under JITDUMPDIR or the home folder. */
#define DUMPS ".debug/jit"

enum { MAGIC = 0x4A695444, CODE_LOAD = 0, DEBUG_INFO = 2 };
/* LLVM shifts each line's address by the ELF header that perf will put before the code. */
enum { LINE_SHIFT = 0x40 };

typedef struct {
    uint32_t magic, version, size;
} FileHeader;

typedef struct {
    uint32_t kind, size;
    uint64_t time;
} RecordHead;

/* A name and the code follow. */
typedef struct {
    RecordHead head;
    uint32_t pid, thread;
    uint64_t mapped_at, start, code_size, index;
} CodeLoad;

/* It comes before its function's CodeLoad. LineEntries follow, each with a file's name after it. */
typedef struct {
    RecordHead head;
    uint64_t start, count;
} DebugInfo;

typedef struct {
    uint64_t address;
    int32_t line, discriminator;
} LineEntry;

/* The first entry is where the function is defined. Those in other files are of inlined calls,
 * which the dump does not name, so they count as the line before them. */
static GeneratedCode source_of(const char *record, size_t size) {
    DebugInfo info;
    memcpy(&info, record, sizeof info);
    GeneratedCode code = {info.start, .lines = ARRAY_OF(CodeLine)};
    const char *own_file = NULL;
    LineEntry entry;
    for (size_t at = sizeof info; info.count-- && at + sizeof entry < size;) {
        memcpy(&entry, record + at, sizeof entry);
        const char *file = record + at + sizeof entry;
        size_t length = strnlen(file, size - at - sizeof entry);
        at += sizeof entry + length + 1;
        if (at > size) break;
        if (!own_file) own_file = file, code.file = intern_text(file, -1);
        if (entry.line > 0 && g_str_equal(file, own_file))
            APPEND(CodeLine, code.lines, entry.address - LINE_SHIFT, entry.line);
    }
    return code;
}

/* `described` holds the functions whose lines have been read, and not yet their names. */
static void add_function(GArray *dump, const char *record, size_t size, GArray *described) {
    CodeLoad load;
    memcpy(&load, record, sizeof load);
    size_t length = strnlen(record + sizeof load, size - sizeof load);
    if (!length) return;
    GeneratedCode code = {load.start, load.code_size,
                          intern_text(record + sizeof load, (gssize)length)};
    for (guint i = described->len; i-- && !code.lines;) {
        GeneratedCode *source = &AT(GeneratedCode, described, i);
        if (source->start != code.start) continue;
        code.file = source->file, code.lines = g_steal_pointer(&source->lines);
        g_array_remove_index_fast(described, i);
    }
    g_array_append_val(dump, code);
}

static void add_functions(GArray *dump, const char *bytes, size_t size) {
    FileHeader header;
    if (size < sizeof header) return;
    memcpy(&header, bytes, sizeof header);
    g_autoptr(GArray) described = generated_new();
    RecordHead head;
    for (size_t at = header.size; header.magic == MAGIC && at + sizeof head <= size;
         at += head.size) {
        memcpy(&head, bytes + at, sizeof head);
        if (head.size < sizeof head || head.size > size - at) return;
        if (head.kind == DEBUG_INFO && head.size >= sizeof(DebugInfo)) {
            GeneratedCode code = source_of(bytes + at, head.size);
            g_array_append_val(described, code);
        } else if (head.kind == CODE_LOAD && head.size > sizeof(CodeLoad)) {
            add_function(dump, bytes + at, head.size, described);
        }
    }
}

static bool written_by(const Image *image, const char *path, bool is_kept) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (is_kept || written_while_alive(image, &status));
}

/* A dump that `is_kept` with the trace is that run's, even if a copy has changed its time. */
static void add_dumps(GArray *dump, const Image *image, const char *folder, bool is_kept) {
    const char *root = text("%s/" DUMPS, folder);
    g_autoptr(GDir) runs = g_dir_open(root, 0, NULL);
    for (const char *run; runs && (run = g_dir_read_name(runs));) {
        const char *path = text("%s/%s/jit-%d.dump", root, run, image->header.pid);
        g_autofree char *bytes = NULL;
        gsize size;
        if (written_by(image, path, is_kept) && g_file_get_contents(path, &bytes, &size, NULL))
            add_functions(dump, bytes, size);
    }
}

GArray *jit_dump_read(const Image *image) {
    GArray *dump = generated_new();
    g_autofree char *folder = g_path_get_dirname(image->path);
    add_dumps(dump, image, folder, true);
    if (!dump->len) add_dumps(dump, image, g_getenv("JITDUMPDIR") ?: g_get_home_dir(), false);
    return dump;
}

void jit_dump_remove(const char *folder) {
    TEXT_SCOPE;
    const char *root = text("%s/" DUMPS, folder);
    g_autoptr(GDir) runs = g_dir_open(root, 0, NULL);
    for (const char *run; runs && (run = g_dir_read_name(runs));) {
        g_autoptr(GDir) files = g_str_has_prefix(run, "llvm-IR-jit-")
                                    ? g_dir_open(text("%s/%s", root, run), 0, NULL)
                                    : NULL;
        for (const char *name; files && (name = g_dir_read_name(files));)
            if (g_pattern_match_simple("jit-*.dump", name))
                unlink(text("%s/%s/%s", root, run, name));
        if (files) rmdir(text("%s/%s", root, run));
    }
    if (runs && rmdir(root) == 0) rmdir(text("%s/.debug", folder));
}
