#include "trace/trace.h"

#include "base/format.h"
#include "trace/notes.h"
#include "trace/outside_marks.h"
#include "trace/refresh.h"
#include "trace/samples.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MARKS = 1 << 22, MOST_LISTINGS = 5 };
/* How long an exec may take, until the next program's first call. */
#define EXEC_SECONDS 0.5
/* A compactor holds the folder's lock for far less than this, unless it has been stopped. */
#define COMPACTOR_PATIENCE 5.0

bool trace_owns(const char *name) {
    return g_str_has_suffix(name, TRACE_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_PERF_MAP_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_HOLDERS_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_SAMPLES_SUFFIX) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_CHECKPOINT_SUFFIX) ||
           g_str_has_suffix(name, TRACE_PACK_SUFFIX) ||
           g_str_has_suffix(name, TRACE_MODULE_SUFFIX) ||
           g_str_has_suffix(name, TRACE_NAMES_SUFFIX) ||
           g_str_has_suffix(name, TRACE_FAILED_SUFFIX) ||
           g_str_has_suffix(name, TRACE_DRAFT_SUFFIX) || strcmp(name, TRACE_BOUND_FILE) == 0 ||
           g_str_has_suffix(name, TRACE_WARNED_SUFFIX) || strcmp(name, TRACE_MARKS_FILE) == 0 ||
           strcmp(name, TRACE_LOAD_FILE) == 0 || strcmp(name, TRACE_SIZE_FILE) == 0 ||
           strcmp(name, TRACE_LOCK_FILE) == 0;
}

static int by_name(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

static GPtrArray *files_ending(const char *folder, const char *suffix) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, by_name);
    return paths;
}

GPtrArray *trace_files(const char *folder) { return files_ending(folder, TRACE_SUFFIX); }
GPtrArray *trace_packs(const char *folder) { return files_ending(folder, TRACE_PACK_SUFFIX); }

static void read_timing(void *data, void *unused) {
    (void)unused;
    Image *image = data;
    image_refresh(image);
    notes_read(image, NOTES_TIMING);
    samples_read(image);
    image_check_members(image);
    image_rest(image);
    const TraceHeader *header = &image->header;
    if (header->ended && header->ended_ticks > header->start_ticks)
        image->last_ticks = MAX(image->last_ticks, header->ended_ticks - header->start_ticks);
    if (header->stopped_ticks > header->start_ticks)
        image->last_ticks = MIN(image->last_ticks, header->stopped_ticks - header->start_ticks);
}

static int by_start(const void *a, const void *b) {
    return COMPARE((*(Image **)a)->start, (*(Image **)b)->start);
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

static Instant *first_by_clock(const Trace *trace, uint64_t clock) {
    FOR_EACH_VALUE (Instant, first, trace->clocks)
        if (first->clock == clock) return first;
    return NULL;
}

/* What the wall clock would have read, had nobody set it since the first image of that machine. */
static uint64_t unset_wall_ns(const Trace *trace, Instant instant) {
    const Instant *first = first_by_clock(trace, instant.clock);
    return first ? first->wall_ns + instant_ns_between(*first, instant) : instant.wall_ns;
}

static double seconds_from_origin(const Trace *trace, Instant instant) {
    return (double)(int64_t)(unset_wall_ns(trace, instant) - trace->origin_ns) * 1e-9;
}

/* Once an image has its place in time it keeps it, so only new clocks and a first origin are set.
 */
static void tie_clocks(Trace *trace) {
    const guint known = trace->clocks->len;
    FOR_EACH (Image, image, trace->images) {
        Instant start = instant_of_start(&image->header),
                *first = first_by_clock(trace, start.clock);
        if (!first)
            g_array_append_val(trace->clocks, start);
        else if (first >= &AT(Instant, trace->clocks, known) &&
                 instant_ns_between(*first, start) < 0)
            *first = start;
    }
    if (known) return;
    FOR_EACH_VALUE (Instant, first, trace->clocks)
        if (!trace->origin_ns || first->wall_ns < trace->origin_ns)
            trace->origin_ns = first->wall_ns;
}

double trace_now(const Trace *trace) { return seconds_from_origin(trace, instant_now()); }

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

static GArray *read_outside(Trace *trace, const char *name, uint64_t least_size) {
    g_autofree char *folder = g_file_test(trace->path, G_FILE_TEST_IS_DIR)
                                  ? g_strdup(trace->path)
                                  : g_path_get_dirname(trace->path);
    GArray *marks = ARRAY_OF(OutsideMark);
    const char *fault = outside_marks_read(text("%s/%s", folder, name), least_size, marks);
    if (fault) g_ptr_array_add(trace->skipped, g_strdup(fault));
    return marks;
}

/* Each client adds a mark as it begins, and one as it ends. */
static void find_load(Trace *trace) {
    g_autoptr(GArray) marks = read_outside(trace, TRACE_LOAD_FILE, 0);
    trace->load_start = 0, trace->load_end = INFINITY;
    if (!marks->len) return;
    trace->load_start = seconds_from_origin(trace, AT(OutsideMark, marks, 0).when);
    if (marks->len % 2 == 0)
        trace->load_end = seconds_from_origin(trace, AT(OutsideMark, marks, marks->len - 1).when);
}

static void gather_outside_marks(Trace *trace, GArray *runs) {
    g_autoptr(GArray) marks = read_outside(trace, TRACE_MARKS_FILE, trace->counts.marks_size);
    const char *last = "";
    FOR_EACH_VALUE (OutsideMark, mark, marks) {
        double time = seconds_from_origin(trace, mark->when);
        APPEND(MarkRun, runs, time, 1);
        if (strcmp(mark->label, last) != 0)
            APPEND(MarkLabel, trace->marks.labels, time, last = mark->label);
    }
}

static void count_marks(Marks *marks, GArray *runs) {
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

static void gather_marks(Trace *trace) {
    Marks *marks = &trace->marks;
    g_autoptr(GArray) runs = ARRAY_OF(MarkRun);
    g_array_set_size(marks->labels, 0);
    uint64_t kept = 0;
    trace->markers = 0;
    FOR_EACH (Image, image, trace->images) {
        FOR_EACH (Stream, stream, image->streams) kept += stream ? stream->marks->len : 0;
        trace->markers += image_mark_count(image) >= LEAST_MARKS;
    }
    /* If only the later marks of ended images were left, all before them would seem start-up. */
    FOR_EACH (Image, image, trace->images)
        if (!image->packed || !trace->removed.marking)
            gather_image_marks(image, kept / MAX_MARKS + 1, runs, marks->labels);
    gather_outside_marks(trace, runs);
    count_marks(marks, runs);
}

Marks trace_marks_for(const Trace *trace, const Image *image) {
    if (trace->markers < 2 || image_mark_count(image) < LEAST_MARKS)
        return marks_share(&trace->marks);
    Marks own = marks_new();
    g_autoptr(GArray) runs = ARRAY_OF(MarkRun);
    gather_image_marks(image, 1, runs, own.labels);
    count_marks(&own, runs);
    return own;
}

static void place_in_time(Trace *trace, GPtrArray *changed) {
    in_parallel(changed, read_timing, NULL);
    tie_clocks(trace);
    FOR_EACH (Image, image, trace->images) {
        image->start = seconds_from_origin(trace, instant_of_start(&image->header));
        trace->duration = MAX(trace->duration, image_end(image));
    }
    g_ptr_array_sort(trace->images, by_start);
    gather_marks(trace);
    find_load(trace);
}

typedef struct {
    Trace *trace;
    GHashTable *known; /* file names */
    GPtrArray *changed;
    bool has_missed_one; /* it was gone when its turn came */
} Finder;

/* Its process was killed as it began, or is just beginning. If it had been emptied later, the count
 * of images would show that. */
static bool is_yet_to_begin(const Trace *trace, const char *path) {
    struct stat status;
    return trace->counts.images && stat(path, &status) == 0 && !status.st_size &&
           access(text("%s" TRACE_FAILED_SUFFIX, path), F_OK) != 0;
}

/* `entry` is NULL for a file of its own. */
static void add_if_new(Finder *finder, const char *path, const PackEntry *entry) {
    TEXT_SCOPE;
    if (g_hash_table_contains(finder->known, entry ? entry->head.name : base_name(path))) return;
    if (!entry && is_yet_to_begin(finder->trace, path)) return;
    const char *why;
    Image *image = entry ? image_open_packed(entry, &why) : image_open(path, &why);
    if (!image) {
        finder->has_missed_one |= entry || access(path, F_OK) != 0;
        g_ptr_array_add(finder->trace->skipped,
                        entry ? g_strdup_printf("%s in %s %s", entry->head.name, path, why)
                              : g_strdup_printf("%s %s", path, why));
        return;
    }
    g_hash_table_add(finder->known, (char *)base_name(image->path));
    g_ptr_array_add(finder->trace->images, image);
    g_ptr_array_add(finder->changed, image);
}

static void add_packed(Finder *finder) {
    Trace *trace = finder->trace;
    g_autoptr(GPtrArray) paths = trace_packs(trace->path);
    trace->removed = (Removed){0};
    FOR_EACH (char, path, paths) {
        Pack pack = pack_read(path);
        if (pack.fault) g_ptr_array_add(trace->skipped, g_strdup_printf("%s %s", path, pack.fault));
        FOR_EACH_VALUE (PackEntry, entry, pack.entries) add_if_new(finder, path, entry);
        trace->removed.count += pack.header.removed.count;
        trace->removed.marking += pack.header.removed.marking;
        trace->removed.unmatched += pack.header.removed.unmatched;
        pack_clear(&pack);
    }
}

/* An older file is shorter, and the rest stays 0. */
static void read_shared(const Trace *trace, const char *name, void *fields, size_t size) {
    int file = openat(trace->folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return;
    if (read(file, fields, size) < 0) memset(fields, 0, size);
    close(file);
}

/* A file that cannot be read has its sentence already. */
static void note_missing(Trace *trace) {
    uint64_t known = trace->removed.count + trace->skipped->len, all = trace->counts.images;
    uint64_t counted = 0;
    FOR_EACH (Image, image, trace->images) counted += !!(image->header.flags & TRACE_COUNTED);
    known += counted;
    struct stat file;
    if (counted && fstatat(trace->folder, TRACE_SIZE_FILE, &file, 0) == 0 &&
        file.st_size < (off_t)offsetof(TraceCounts, calls))
        g_ptr_array_add(trace->skipped,
                        g_strdup_printf("%s/" TRACE_SIZE_FILE
                                        " is cut short, so other files may be missing",
                                        trace->path));
    else if (known < all)
        g_ptr_array_add(
            trace->skipped,
            g_strdup_printf("the files of %s, of %s that were recorded, are missing from %s",
                            format_plural((double)(all - known), "program"),
                            format_count((double)all), trace->path));
}

/* An image is counted after its file is made, and that is deleted after it has been packed. So the
 * count is read first, and then the files are listed, which misses none. The pack is read before
 * they are, which prefers the copy that is whole. */
static void find_images(Finder *finder) {
    Trace *trace = finder->trace;
    g_ptr_array_set_size(trace->skipped, 0);
    finder->has_missed_one = false;
    read_shared(trace, TRACE_SIZE_FILE, &trace->counts, sizeof trace->counts);
    g_autoptr(GPtrArray) paths = trace_files(trace->path);
    if (!g_file_test(trace->path, G_FILE_TEST_IS_DIR))
        g_ptr_array_add(paths, g_strdup(trace->path));
    add_packed(finder);
    FOR_EACH (char, path, paths) add_if_new(finder, path, NULL);
}

void trace_refresh(Trace *trace) {
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Image, image, trace->images) {
        g_hash_table_add(known, (char *)base_name(image->path));
        if (image->running) g_ptr_array_add(changed, image);
    }
    /* A compactor that is short of room does not wait for readers. */
    Finder finder = {trace, known, changed, true};
    for (int i = 0; i < MOST_LISTINGS && finder.has_missed_one; i++) find_images(&finder);
    note_missing(trace);
    read_shared(trace, TRACE_BOUND_FILE, &trace->bound, sizeof trace->bound);
    place_in_time(trace, changed);
}

void trace_hold(const Trace *trace) {
    double deadline = seconds_now() + COMPACTOR_PATIENCE;
    while (flock(trace->folder, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           seconds_now() < deadline)
        g_usleep(1000);
}

void trace_release(const Trace *trace) { flock(trace->folder, LOCK_UN); }

bool trace_is_overtaken(const Trace *trace) {
    FOR_EACH (Image, image, trace->images)
        if ((image->running || trace->bound.bound) && image_is_overtaken(image)) return true;
    return false;
}

static Trace *trace_new(const char *path, int folder) {
    Trace trace = {
        .path = g_strdup(path),
        .images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free),
        .skipped = g_ptr_array_new_with_free_func(g_free),
        .clocks = ARRAY_OF(Instant),
        .marks = marks_new(),
        .folder = folder,
    };
    return g_memdup2(&trace, sizeof trace);
}

Trace *trace_of_images(const char *folder, GPtrArray *images) {
    Trace *trace = trace_new(folder, -1);
    g_ptr_array_extend(trace->images, images, NULL, NULL);
    place_in_time(trace, images);
    return trace;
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
    Trace *trace = trace_new(path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    trace_hold(trace);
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
    g_array_unref(trace->clocks);
    marks_clear(&trace->marks);
    if (trace->folder >= 0) close(trace->folder);
    g_free(trace->path);
    g_free(trace);
}
