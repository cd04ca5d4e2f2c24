#include "symbols/perf_map.h"

#include "base/format.h"
#include "symbols/module.h"

#include <string.h>
#include <sys/stat.h>

enum { CLOCK_SLACK_SECONDS = 2 };

typedef struct {
    uint64_t start, size;
    const char *name;
} Entry;

/* Pids are reused, so the file in /tmp counts only if it was written while this process lived. */
static const char *live_map(const Image *image) {
    const char *path =
        text("%s/tmp/perf-%d.map", module_sysroot ? module_sysroot : "", image->header.pid);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) return NULL;
    if (!module_sysroot &&
        (status.st_uid != image->header.uid || strcmp(image->header.host, g_get_host_name()) != 0))
        return NULL;
    double written = (double)status.st_mtime - (double)image->header.start_realtime_ns * 1e-9;
    bool in_time =
        written > -CLOCK_SLACK_SECONDS &&
        (image->running || written < image_end(image) - image->start + CLOCK_SLACK_SECONDS);
    return in_time ? path : NULL;
}

static const char *kept_map(const Image *image) {
    return text("%s" TRACE_PERF_MAP_SUFFIX, image->path);
}

void perf_map_keep(const Image *image) {
    g_autofree char *bytes = NULL;
    gsize size;
    const char *live =
        image->running || g_file_test(kept_map(image), G_FILE_TEST_EXISTS) ? NULL : live_map(image);
    if (live && g_file_get_contents(live, &bytes, &size, NULL))
        g_file_set_contents(kept_map(image), bytes, (gssize)size, NULL);
}

GArray *perf_map_read(const Image *image) {
    GArray *map = ARRAY_OF(Entry);
    const char *path =
        g_file_test(kept_map(image), G_FILE_TEST_IS_REGULAR) ? kept_map(image) : live_map(image);
    g_autofree char *bytes = NULL;
    if (!path || !g_file_get_contents(path, &bytes, NULL, NULL)) return map;
    /* A last line without its newline is still being written. */
    for (char *line = bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        Entry entry = {.start = g_ascii_strtoull(line, &line, 16)};
        entry.size = g_ascii_strtoull(line, &line, 16);
        entry.name = intern_text(g_strstrip(line), -1);
        if (entry.size && *entry.name) g_array_append_val(map, entry);
    }
    return map;
}

const char *perf_map_name(const GArray *map, uint64_t address) {
    for (guint i = map->len; i--;) /* later lines win */
        if (address - AT(Entry, map, i).start < AT(Entry, map, i).size)
            return AT(Entry, map, i).name;
    return NULL;
}
