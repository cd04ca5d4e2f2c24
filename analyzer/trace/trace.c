#include "trace/trace.h"

#include "base/format.h"
#include "trace/notes.h"
#include "trace/samples.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MARKS = 1 << 22 };
/* How long an exec may take, until the next program's first call. */
#define EXEC_SECONDS 0.5

bool trace_owns(const char *name) {
    return g_str_has_suffix(name, TRACE_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_PERF_MAP_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_HOLDERS_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_SAMPLES_SUFFIX) ||
           g_str_has_suffix(name, TRACE_WARNED_SUFFIX) || strcmp(name, TRACE_MARKS_FILE) == 0 ||
           strcmp(name, TRACE_SIZE_FILE) == 0 || strcmp(name, TRACE_LOCK_FILE) == 0;
}

static int by_name(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

GPtrArray *trace_files(const char *folder) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, TRACE_SUFFIX))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, by_name);
    return paths;
}

static void read_timing(void *data, void *unused) {
    (void)unused;
    Image *image = data;
    image_refresh(image);
    notes_read(image, NOTES_TIMING);
    samples_read(image);
    image_rest(image);
    const TraceHeader *header = &image->header;
    if (header->ended && header->ended_ticks > header->start_ticks)
        image->last_ticks = MAX(image->last_ticks, header->ended_ticks - header->start_ticks);
    if (header->stopped_ticks > header->start_ticks)
        image->last_ticks = MIN(image->last_ticks, header->stopped_ticks - header->start_ticks);
}

static int by_start(const void *a, const void *b) {
    return COMPARE((*(Image **)a)->header.start_realtime_ns,
                   (*(Image **)b)->header.start_realtime_ns);
}

typedef struct {
    double time, count;
} MarkRun;

static void gather_image_marks(const Image *image, guint thinning, GArray *runs, GArray *labels) {
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        uint64_t step = stream->mark_stride * thinning, counted = 0;
        for (guint i = thinning - 1; i < stream->marks->len; i += thinning, counted += step)
            APPEND(MarkRun, runs, image_seconds(image, (double)AT(uint64_t, stream->marks, i)),
                   (double)step);
        if (counted < stream->mark_count)
            APPEND(MarkRun, runs, image_seconds(image, (double)stream->last_mark),
                   (double)(stream->mark_count - counted));
    }
    FOR_EACH_VALUE (Label, label, image->labels)
        APPEND(MarkLabel, labels, image_seconds(image, (double)label->ticks), label->text);
}

static double seconds_from_origin(const Trace *trace, uint64_t realtime_ns) {
    return (double)(int64_t)(realtime_ns - trace->origin_ns) * 1e-9;
}

double trace_now(const Trace *trace) {
    return seconds_from_origin(trace, g_get_real_time() * 1000);
}

bool trace_is_running(const Trace *trace, int pid) {
    FOR_EACH (Image, image, trace->images)
        if (image->running && (!pid || image->header.pid == pid)) return true;
    return false;
}

bool trace_goes_on(const Trace *trace, int pid) {
    FOR_EACH (Image, image, trace->images)
        if (image->header.ended == END_EXEC && trace_now(trace) - image_end(image) < EXEC_SECONDS)
            return true;
    return trace_is_running(trace, pid);
}

/* `seep mark` appends lines of "NANOSECONDS LABEL". */
static void gather_outside_marks(Trace *trace, GArray *runs) {
    g_autofree char *folder = g_file_test(trace->path, G_FILE_TEST_IS_DIR)
                                  ? g_strdup(trace->path)
                                  : g_path_get_dirname(trace->path);
    g_autofree char *path = g_build_filename(folder, TRACE_MARKS_FILE, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) return;
    g_auto(GStrv) lines = read_lines(path, NULL);
    bool understood = lines;
    const char *last = "";
    for (char **line = lines; understood && *line; line++) {
        if (!**line || strcmp(*line, MARKS_FILE_HEADER) == 0) continue;
        char *rest;
        double time = seconds_from_origin(trace, g_ascii_strtoull(*line, &rest, 10));
        if (!(understood = rest != *line)) break;
        APPEND(MarkRun, runs, time, 1);
        const char *label = g_intern_string(rest + !!*rest);
        if (strcmp(label, last) != 0) APPEND(MarkLabel, trace->marks.labels, time, last = label);
    }
    if (!understood)
        g_ptr_array_add(trace->skipped,
                        g_strdup_printf("%s is damaged, or from a newer seep", path));
}

static void gather_marks(Trace *trace) {
    Marks *marks = &trace->marks;
    g_autoptr(GArray) runs = ARRAY_OF(MarkRun);
    g_array_set_size(marks->labels, 0);
    uint64_t kept = 0;
    FOR_EACH (Image, image, trace->images)
        FOR_EACH (Stream, stream, image->streams) kept += stream ? stream->marks->len : 0;
    FOR_EACH (Image, image, trace->images)
        gather_image_marks(image, kept / MAX_MARKS + 1, runs, marks->labels);
    gather_outside_marks(trace, runs);
    g_array_sort(runs, compare_doubles);
    g_array_sort(marks->labels, compare_doubles);

    g_array_set_size(marks->times, 0);
    g_array_set_size(marks->counts, 0);
    double count = 0;
    FOR_EACH_VALUE (MarkRun, run, runs) {
        APPEND(double, marks->times, run->time);
        APPEND(double, marks->counts, count += run->count);
    }
}

void trace_refresh(Trace *trace) {
    g_autoptr(GPtrArray) paths = trace_files(trace->path), changed = g_ptr_array_new();
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_file_test(trace->path, G_FILE_TEST_IS_DIR))
        g_ptr_array_add(paths, g_strdup(trace->path));
    FOR_EACH (Image, image, trace->images) {
        g_hash_table_add(known, image->path);
        if (image->running) g_ptr_array_add(changed, image);
    }
    g_ptr_array_set_size(trace->skipped, 0);
    FOR_EACH (char, path, paths) {
        if (g_hash_table_contains(known, path)) continue;
        const char *why;
        Image *image = image_open(path, &why);
        if (image) {
            g_ptr_array_add(trace->images, image);
            g_ptr_array_add(changed, image);
        } else {
            g_ptr_array_add(trace->skipped, g_strdup_printf("%s %s", path, why));
        }
    }
    in_parallel(changed, read_timing, NULL);
    g_ptr_array_sort(trace->images, by_start);
    FOR_EACH (Image, image, trace->images) {
        if (!trace->origin_ns) trace->origin_ns = image->header.start_realtime_ns;
        image->start = seconds_from_origin(trace, image->header.start_realtime_ns);
        trace->duration = MAX(trace->duration, image_end(image));
    }
    gather_marks(trace);
}

static const char *why_no_files(const char *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *inner = g_build_filename(folder, name, NULL);
        g_autoptr(GPtrArray) files = trace_files(inner);
        if (files->len) return text("%s holds no trace files; did you mean %s?", folder, inner);
    }
    return text("%s holds no trace files: nothing was traced", folder);
}

Trace *trace_open(const char *path, const char **why) {
    if (access(path, R_OK) != 0) {
        *why = text("cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){
        .path = g_strdup(path),
        .images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free),
        .skipped = g_ptr_array_new_with_free_func(g_free),
        .marks = marks_new(),
    };
    trace_refresh(trace);
    if (trace->images->len) return trace;
    *why = trace->skipped->len ? text("%s", (char *)trace->skipped->pdata[0]) : why_no_files(path);
    trace_free(trace);
    return NULL;
}

Trace *trace_need(const char *path) {
    const char *why;
    Trace *trace = trace_open(path, &why);
    if (!trace) fail("%s", why);
    return trace;
}

void trace_free(Trace *trace) {
    g_ptr_array_unref(trace->images);
    g_ptr_array_unref(trace->skipped);
    marks_clear(&trace->marks);
    g_free(trace->path);
    g_free(trace);
}
