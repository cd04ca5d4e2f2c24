#include "base/base.h"

#include "base/format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_WORKERS = 8 };

int failure_status = EXIT_CANNOT;

int compare_doubles(const void *a, const void *b) { return COMPARE(*(double *)a, *(double *)b); }

size_t count_up_to(const double *values, size_t count, double limit) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (values[middle] <= limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

const char *intern_text(const char *bytes, gssize size) {
    g_autofree char *valid = g_utf8_make_valid(bytes, size);
    return g_intern_string(valid);
}

static void say_list(const char *format, va_list values) {
    g_autofree char *message = g_strdup_vprintf(format, values);
    fprintf(stderr, "seep: %s\n", printable(message));
}

void say(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
}

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say_list(format, values);
    va_end(values);
    exit(failure_status);
}

void finish_stdout(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write the output: %s", g_strerror(errno));
}

void write_output(const char *path, const void *bytes, size_t size) {
    struct stat status;
    if (!path || strcmp(path, "-") == 0) {
        fwrite(bytes, 1, size, stdout);
        finish_stdout();
    } else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        /* A device or a pipe cannot be replaced by renaming. */
        FILE *file = fopen(path, "we");
        if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
            fail("cannot write %s: %s", path, g_strerror(errno));
    } else {
        g_autoptr(GError) error = NULL;
        g_autofree char *target = realpath(path, NULL);
        if (!g_file_set_contents(target ? target : path, bytes, (gssize)size, &error))
            fail("cannot write %s: %s", path, error->message);
    }
}

char **read_lines(const char *path, GError **error) {
    g_autofree char *bytes = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, error)) return NULL;
    if (memchr(bytes, 0, size)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%s:1: not UTF-8 text; save it as UTF-8", path);
        return NULL;
    }
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)size);
    char **lines =
        g_regex_split_simple("\r\n|\n|\r", text + (g_str_has_prefix(text, "\uFEFF") ? 3 : 0), 0, 0);
    for (char **line = lines; *line; line++) g_strstrip(*line);
    return lines;
}

void in_parallel(GPtrArray *items, GFunc work, void *context) {
    if (items->len < 2) {
        g_ptr_array_foreach(items, work, context);
        return;
    }
    GThreadPool *pool =
        g_thread_pool_new(work, context, MIN((int)g_get_num_processors(), MAX_WORKERS), true, NULL);
    FOR_EACH (void, item, items) g_thread_pool_push(pool, item, NULL);
    g_thread_pool_free(pool, false, true);
}
