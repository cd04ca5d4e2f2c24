#include "base/base.h"

#include "base/format.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WORKERS = 8, LARGEST_USER_FILE = 64 << 20 };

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

static char **lines_of(const char *path, const char *bytes, gsize size, GError **error) {
    if (memchr(bytes, 0, size)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%s:1: not UTF-8 text; save it as UTF-8", path);
        return NULL;
    }
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)size);
    GPtrArray *lines = g_ptr_array_new();
    for (const char *at = text + (g_str_has_prefix(text, "\uFEFF") ? 3 : 0); *at;) {
        size_t length = strcspn(at, "\r\n");
        g_ptr_array_add(lines, g_strstrip(g_strndup(at, length)));
        at += length;
        at += (*at != 0) + (at[0] == '\r' && at[1] == '\n');
    }
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}

char **read_lines(const char *path, GError **error) {
    g_autofree char *bytes = NULL;
    gsize size;
    return g_file_get_contents(path, &bytes, &size, error) ? lines_of(path, bytes, size, error)
                                                           : NULL;
}

char **need_lines(const char *path) {
    /* It may be a pipe, whose size is known only by reading it. */
    g_autofree char *bytes = g_malloc(LARGEST_USER_FILE + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, LARGEST_USER_FILE + 1, file) : 0;
    if (!file || ferror(file)) fail("cannot read %s: %s", path, g_strerror(errno));
    fclose(file);
    if (size > LARGEST_USER_FILE)
        fail("%s is over the limit of %d MiB", path, LARGEST_USER_FILE >> 20);
    g_autoptr(GError) error = NULL;
    char **lines = lines_of(path, bytes, size, &error);
    if (error) fail("%s", error->message);
    return lines;
}

bool read_small_file(const char *path, char *text, size_t capacity) {
    g_autofree char *bytes = NULL;
    return g_file_get_contents(path, &bytes, NULL, NULL) && g_strlcpy(text, bytes, capacity);
}

GRegex *regex_for(const char *pattern) {
    static GHashTable *compiled;
    G_LOCK_DEFINE_STATIC(compiled);
    G_LOCK(compiled);
    if (!compiled) compiled = g_hash_table_new(NULL, NULL);
    GRegex *regex = g_hash_table_lookup(compiled, pattern);
    if (!regex)
        g_hash_table_insert(compiled, (void *)pattern,
                            regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL));
    G_UNLOCK(compiled);
    return regex;
}

typedef struct {
    GPtrArray *items;
    GFunc work;
    void *context;
    int next;
} SharedWork;

static void *take_items(void *data) {
    SharedWork *shared = data;
    for (guint i; (i = (guint)g_atomic_int_add(&shared->next, 1)) < shared->items->len;)
        shared->work(shared->items->pdata[i], shared->context);
    return NULL;
}

/* The threads of a GThreadPool cannot be joined. One that is still ending as the program exits
 * races with the clean-up of OpenSSL, which libdw loads for debuginfod. */
void in_parallel(GPtrArray *items, GFunc work, void *context) {
    if (items->len < 2) {
        g_ptr_array_foreach(items, work, context);
        return;
    }
    SharedWork shared = {items, work, context};
    GThread *threads[MAX_WORKERS];
    int count = MIN((int)g_get_num_processors(), MAX_WORKERS);
    for (int i = 0; i < count; i++) threads[i] = g_thread_new("worker", take_items, &shared);
    for (int i = 0; i < count; i++) g_thread_join(threads[i]);
}

void close_from(int first) {
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number >= first && number != dirfd(listing)) close(number);
    }
    if (listing) closedir(listing);
}

void release_used(void *buffer, size_t used, size_t *released) {
    enum { STEP = 1 << 20 };
    if (used < *released + 2UL * STEP) return;
    uintptr_t start = ((uintptr_t)buffer + *released + STEP - 1) & -(uintptr_t)STEP,
              end = ((uintptr_t)buffer + used) & -(uintptr_t)STEP;
    madvise((void *)start, end - start, MADV_DONTNEED);
    *released = end - (uintptr_t)buffer;
}
