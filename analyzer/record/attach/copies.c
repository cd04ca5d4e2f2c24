#include "record/attach/copies.h"

#include "base/format.h"
#include "process/memory.h"
#include "trace/notes.h"
#include "trace/refresh.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds between looks: at least the first, and so many times as long as the last took. */
#define LEAST_REST 1.0
#define REST_PER_LOOK 200

enum { NOT_HELD = -1 };

struct Copies {
    int pid;
    GHashTable *files; /* descriptors by load bias, or NOT_HELD; the program's is at 0 too */
    double next_look;
};

Copies *copies_new(int pid) {
    return g_memdup2(&(Copies){pid, g_hash_table_new(NULL, NULL)}, sizeof(Copies));
}

void copies_free(Copies *copies) {
    g_autoptr(GList) files = g_hash_table_get_values(copies->files);
    for (const GList *file = files; file; file = file->next)
        if (GPOINTER_TO_INT(file->data) != NOT_HELD) close(GPOINTER_TO_INT(file->data));
    g_hash_table_unref(copies->files);
    g_free(copies);
}

/* `mapped` leads to the file that the process knows as `path`. */
static bool hold(Copies *copies, uint64_t bias, const char *mapped, const char *path) {
    struct stat theirs, ours = {0};
    if (stat(mapped, &theirs) != 0 || !S_ISREG(theirs.st_mode)) return false;
    stat(path, &ours);
    bool is_same = ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    int file = is_same ? NOT_HELD : open(mapped, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_hash_table_insert(copies->files, GSIZE_TO_POINTER(bias), GINT_TO_POINTER(file));
    return true;
}

static bool has_code(const Area *first, const Area *end) {
    for (const Area *area = first; area < end && area->path == first->path; area++)
        if (area->executable) return true;
    return false;
}

void copies_hold(Copies *copies) {
    double start = seconds_now();
    if (start < copies->next_look) return;
    const char *program = text("/proc/%d/exe", copies->pid);
    g_autofree char *path = g_file_read_link(program, NULL);
    if (path && !g_hash_table_contains(copies->files, NULL)) hold(copies, 0, program, path);
    g_autoptr(GArray) areas = memory_areas(copies->pid);
    FOR_EACH_VALUE (Area, area, areas) {
        TEXT_SCOPE;
        if (*area->path != '/' || area->offset || !has_code(area, past_area) ||
            g_hash_table_contains(copies->files, GSIZE_TO_POINTER(area->start)))
            continue;
        /* Only root may use the first way, which finds a deleted file too. */
        if (!hold(copies, area->start,
                  text("/proc/%d/map_files/%lx-%lx", copies->pid, area->start, area->end),
                  area->path))
            hold(copies, area->start, memory_path(copies->pid, area->path), area->path);
    }
    copies->next_look = seconds_now() + MAX(LEAST_REST, REST_PER_LOOK * (seconds_now() - start));
}

static void write_copy(int file, const char *path) {
    struct stat status = {0};
    int copy = fstat(file, &status) == 0 ? open_private(path, O_WRONLY | O_EXCL) : -1;
    if (copy < 0) return; /* another worker's is there already */
    off_t done = 0;
    while (done < status.st_size && sendfile(copy, file, &done, status.st_size - done) > 0)
        continue;
    if (done < status.st_size) say("cannot write %s: %s", path, g_strerror(errno)), unlink(path);
    /* A file without a build ID is known by its size and its time. */
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    close(copy);
}

void copies_write(Copies *copies, const char *image_path) {
    const char *why;
    Image *image = image_open(image_path, &why);
    if (!image) return;
    if (image->header.ended == END_LET_GO) copies->next_look = 0, copies_hold(copies);
    image_refresh(image);
    notes_read(image, NOTES_DEFINITIONS);
    const ModuleNote *module;
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++) {
        void *file;
        if ((module = image_module(image, number)) && module->copy &&
            !(module->flags & MODULE_SHIM) &&
            g_hash_table_lookup_extended(copies->files, GSIZE_TO_POINTER(module->bias), NULL,
                                         &file) &&
            GPOINTER_TO_INT(file) != NOT_HELD)
            write_copy(GPOINTER_TO_INT(file), module->copy);
    }
    image_free(image);
}
