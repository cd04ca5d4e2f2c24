#include "symbols/python_origins.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "trace/notes.h"
#include "trace/refresh.h"
#include "trace/trace.h"

#include <string.h>
#include <sys/stat.h>

/* The client is among the first processes of a trace. */
enum { MOST_IMAGES = 256, LARGEST_SOURCE = 8 << 20 };

/* NULL if it cannot be read. The caller frees it. */
static char **source_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_SOURCE
               ? read_lines(path, NULL)
               : NULL;
}

/* Without its class. */
static const char *own_name(const char *function) {
    return strrchr(function, '.') ? strrchr(function, '.') + 1 : function;
}

/* ---- Functions that were sent ---- */

static void add_users_files(GHashTable *files, const Image *image) {
    for (guint i = 0; i < image->functions->len; i++) {
        char *file = ((char **)image->functions->pdata[i])[1];
        if (*file != '<' && classify_python(file, &image->header) & IS_USER)
            g_hash_table_add(files, file);
    }
}

static GHashTable *users_files_beside(const Image *image) {
    GHashTable *files = g_hash_table_new(NULL, NULL);
    add_users_files(files, image);
    g_autofree char *folder = g_path_get_dirname(image->path);
    g_autoptr(GPtrArray) paths = trace_files(folder);
    for (guint i = 0; i < MIN(paths->len, MOST_IMAGES); i++) {
        const char *why;
        Image *other = image_open(paths->pdata[i], &why);
        if (other && other->header.python.minor &&
            other->header.start_realtime_ns < image->header.start_realtime_ns) {
            image_refresh(other);
            notes_read(other, NOTES_DEFINITIONS);
            add_users_files(files, other);
        }
        if (other) image_free(other);
    }
    return files;
}

static bool defines(char **lines, const char *function, int line) {
    if ((guint)line > g_strv_length(lines)) return false;
    const char *start = *function == '<' ? "lambda" : text("def %s(", own_name(function));
    for (int i = line; i-- > 0;)
        if (strstr(lines[i], start)) return true;
    return false;
}

const char *origin_of_sent_function(const Image *image, const char *function, int line) {
    G_LOCK_DEFINE_STATIC(known);
    static GHashTable *known; /* the user's files, by the path of an image */
    G_LOCK(known);
    if (!known) known = g_hash_table_new(NULL, NULL);
    char *key = (char *)g_intern_string(image->path);
    GHashTable *files = g_hash_table_lookup(known, key);
    if (!files) g_hash_table_insert(known, key, files = users_files_beside(image));
    G_UNLOCK(known);
    const char *found = NULL;
    int count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *file; g_hash_table_iter_next(&each, &file, NULL);) {
        g_auto(GStrv) lines = source_of(file);
        if (lines && defines(lines, function, line)) found = file, count++;
    }
    return count == 1 ? found : NULL;
}

/* ---- Tasks ---- */

typedef struct {
    const Frame *line;
    char *source;
} Maker;

struct TaskMakers {
    GArray *all;
};

static const char **function_of(const Image *image, const Definition *frame) {
    const Definition *function =
        frame && frame->word & FRAME_PYTHON
            ? image_definition(image, frame->word >> 32 & (TRACE_MAX_IDS - 1), NOTE_FUNCTION)
            : NULL;
    return function ? function->name_and_file : NULL;
}

/* The frame that has called into asyncio, from which `frame` makes a task. */
static void add_caller(TaskMakers *makers, const Image *image, const Definition *frame) {
    const char **names = NULL;
    for (int left = TRACE_MAX_DEPTH; left-- && frame;
         frame = image_definition(image, frame->link, NOTE_FRAMES))
        if ((names = function_of(image, frame)) && !strstr(names[1], "/asyncio/")) break;
    unsigned flags = frame && names ? classify_python(names[1], &image->header) : 0;
    if (!(flags & IS_USER)) return;
    const Frame *line = frame_intern(
        (Frame){names[0], .file = names[1], .line = MAX((int32_t)frame->word, 0), .flags = flags});
    FOR_EACH_VALUE (Maker, maker, makers->all)
        if (maker->line == line) return;
    g_auto(GStrv) lines = source_of(line->file);
    bool is_there = lines && line->line && (guint)line->line <= g_strv_length(lines);
    APPEND(Maker, makers->all, line, g_strdup(is_there ? lines[line->line - 1] : ""));
}

TaskMakers *task_makers_new(const Image *image) {
    TaskMakers *makers = g_memdup2(&(TaskMakers){ARRAY_OF(Maker)}, sizeof *makers);
    for (uint32_t id = 0; id < image->definitions.page_count * SPARSE_PAGE; id++) {
        const Definition *frame = image_definition(image, id, NOTE_FRAMES);
        const char **names = function_of(image, frame);
        if (names && g_str_equal(own_name(names[0]), "create_task") &&
            strstr(names[1], "/asyncio/"))
            add_caller(makers, image, frame);
    }
    return makers;
}

void task_makers_free(TaskMakers *makers) {
    FOR_EACH_VALUE (Maker, maker, makers->all) g_free(maker->source);
    g_array_unref(makers->all);
    g_free(makers);
}

const Frame *task_maker_of(TaskMakers *makers, const Frame *coroutine) {
    const Frame *found = NULL;
    int count = 0;
    FOR_EACH_VALUE (Maker, maker, makers->all)
        if (strstr(maker->source, text("%s(", own_name(coroutine->function))))
            found = maker->line, count++;
    return count == 1 ? found : NULL;
}
