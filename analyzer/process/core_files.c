/* The files around a core: its own, which may be compressed, and those that its process mapped. */
#include "process/core.h"

#include "base/format.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { PIECE = 1 << 17, HEAD = 4096 };
/* A path under this folder names no file. */
#define NOWHERE "/dev/null"

/* Opening a device can change it. */
static int open_plain(const char *path, struct stat *status) {
    if (stat(path, status) != 0) return -1;
    return S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                    : (errno = EINVAL, -1);
}

/* ---- Compressed cores ---- */

static bool is_zero(const char *bytes, size_t size) {
    return !size || (!*bytes && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* What is damaged at the end leaves a core that is cut. Zeros are left as holes. */
static const char *unpack(int from, int to) {
    g_autofree char *packed = g_malloc(PIECE), *plain = g_malloc(PIECE);
    ZSTD_DCtx *context = ZSTD_createDCtx();
    const char *why = NULL;
    off_t at = 0;
    bool goes_on = true;
    for (ssize_t size; goes_on && (size = read(from, packed, PIECE)) > 0;) {
        ZSTD_inBuffer in = {packed, size};
        for (ZSTD_outBuffer out = {0}; goes_on && (in.pos < in.size || out.pos == PIECE);) {
            out = (ZSTD_outBuffer){plain, PIECE};
            goes_on = !ZSTD_isError(ZSTD_decompressStream(context, &out, &in));
            if (!at && out.pos >= SELFMAG && memcmp(plain, ELFMAG, SELFMAG) != 0)
                why = "it is no core file";
            else if (!is_zero(plain, out.pos) && pwrite(to, plain, out.pos, at) != (ssize_t)out.pos)
                why = text("there is no room to unpack it in %s; set TMPDIR", g_get_tmp_dir());
            goes_on &= !why, at += (off_t)out.pos;
        }
    }
    ZSTD_freeDCtx(context);
    return why ?: ftruncate(to, at) != 0 ? g_strerror(errno) : NULL;
}

int core_open(const char *path, const char **why) {
    static const struct {
        const char *magic, *tool;
    } others[] = {{"\xfd"
                   "7zX",
                   "xz"},
                  {"\x04\x22\x4d\x18", "lz4"},
                  {"\x1f\x8b", "gzip"}};
    struct stat status;
    int file = open_plain(path, &status);
    if (file < 0) return *why = errno == EINVAL ? "it is no plain file" : g_strerror(errno), -1;
    union {
        uint32_t number;
        char bytes[4];
    } magic = {0};
    *why = pread(file, &magic, sizeof magic, 0) < 0 ? g_strerror(errno) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (memcmp(magic.bytes, others[i].magic, strlen(others[i].magic)) == 0)
            *why = text("it is compressed; unpack it with %s -d, or take it from coredumpctl dump",
                        others[i].tool);
    if (!*why && magic.number != ZSTD_MAGICNUMBER) return file;
    g_autofree char *name = NULL;
    int plain = *why ? -1 : g_file_open_tmp("seep-core-XXXXXX", &name, NULL);
    if (name) unlink(name);
    if (!*why)
        *why = plain < 0 ? "there is no folder to unpack it in; set TMPDIR" : unpack(file, plain);
    close(file);
    if (*why && plain >= 0) close(plain);
    return *why ? -1 : plain;
}

/* ---- Mapped files ---- */

/* A core has the first page of each program and library, and that has its build ID. Returns the
 * file's size, or 0 if it is not the one. */
static uint64_t size_if_same(const Space *space, const Area *first, const char *path) {
    struct stat status;
    int file = open_plain(path, &status);
    if (file < 0) return 0;
    char own[HEAD] = "", dumped[HEAD] = "";
    ssize_t size = pread(file, own, HEAD, 0);
    close(file);
    bool has_head = !first->offset && first->dump_size >= HEAD && !first->writable &&
                    pread(space->memory.file, dumped, HEAD, (off_t)first->dump_offset) == HEAD;
    return size > 0 && memcmp(own, ELFMAG, SELFMAG) == 0 &&
                   (!has_head || memcmp(own, dumped, size) == 0)
               ? status.st_size
               : 0;
}

static bool is_code(const Space *space, const Area *first) {
    char magic[SELFMAG] = "";
    return first->dump_size &&
           pread(space->memory.file, magic, SELFMAG, (off_t)first->dump_offset) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Returns its path and sets its size; or returns NULL. */
static const char *find_file(const Space *space, const Area *first, const char *sysroot,
                             CopyFinder *copies_of, uint64_t *size) {
    const char *named = first->path,
               *places[] = {sysroot ? text("%s%s", sysroot, named) : named,
                            sysroot ? text("%s/%s", sysroot, base_name(named)) : named, named};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if ((*size = size_if_same(space, first, places[i]))) return places[i];
    _Alignas(Elf64_Ehdr) char head[HEAD];
    if (!is_code(space, first) ||
        pread(space->memory.file, head, HEAD, (off_t)first->dump_offset) != HEAD)
        return NULL;
    for (const GSList *copy = copies_of(head, HEAD); copy; copy = copy->next)
        if ((*size = size_if_same(space, first, copy->data))) return copy->data;
    return NULL;
}

GPtrArray *core_find_files(Space *space, const char *sysroot, CopyFinder *copies_of) {
    GPtrArray *lacking = g_ptr_array_new();
    const char *named = NULL, *found = NULL, *program = space->program;
    uint64_t size = 0;
    FOR_EACH_VALUE (Area, area, space->areas) {
        TEXT_SCOPE;
        if (*area->path != '/') continue;
        if (area->path != named) {
            named = area->path;
            found = find_file(space, area, sysroot, copies_of, &size);
            if (!size && is_code(space, area)) g_ptr_array_add(lacking, (char *)named);
            found = g_intern_string(size ? found : text(NOWHERE "%s", named));
        }
        if (named == program) space->program = found;
        area->path = found;
        /* Nothing is sought in what neither the core nor the file has. */
        uint64_t in_file = size > area->offset ? (size - area->offset + HEAD - 1) & -HEAD : 0,
                 there = MAX(area->dump_size, in_file) & -8;
        if (there < area->end - area->start) area->end = area->start + MAX(there, 8);
    }
    return lacking;
}

/* ---- Its own contents ---- */

uint64_t core_touched_bytes(const Space *space, TraceRange range) {
    const Area *area = memory_area_at(space->areas, range.start);
    if (!area) return 0;
    uint64_t into = range.start - area->start, bytes = 0;
    off_t end = (off_t)(area->dump_offset + MIN(into + range.size, area->dump_size));
    for (off_t at = (off_t)(area->dump_offset + into), hole;
         at < end && (at = lseek(space->memory.file, at, SEEK_DATA)) >= 0 && at < end; at = hole) {
        if ((hole = lseek(space->memory.file, at, SEEK_HOLE)) <= at) break;
        bytes += MIN(hole, end) - at;
    }
    return bytes;
}

bool core_has_heap(const Space *space) {
    FOR_EACH_VALUE (Area, area, space->areas)
        if (area->writable && !*area->path && area->dump_size) return true;
    return space->cut_bytes;
}
