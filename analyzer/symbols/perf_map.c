#include "symbols/perf_map.h"

#include "base/format.h"
#include "symbols/module.h"

#include <string.h>
#include <sys/stat.h>

static const char *live_map(const Image *image) {
    const char *path =
        text("%s/tmp/perf-%d.map", module_sysroot ? module_sysroot : "", image->header.pid);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) return NULL;
    if (!module_sysroot &&
        (status.st_uid != image->header.uid || strcmp(image->header.host, g_get_host_name()) != 0))
        return NULL;
    return written_while_alive(image, &status) ? path : NULL;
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
        g_file_set_contents_full(kept_map(image), bytes, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT, TRACE_FILE_MODE, NULL);
}

GArray *perf_map_read(const Image *image) {
    GArray *map = generated_new();
    const char *path =
        g_file_test(kept_map(image), G_FILE_TEST_IS_REGULAR) ? kept_map(image) : live_map(image);
    g_autofree char *bytes = NULL;
    if (!path || !g_file_get_contents(path, &bytes, NULL, NULL)) return map;
    /* A last line without its newline is still being written. */
    for (char *line = bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        GeneratedCode entry = {.start = g_ascii_strtoull(line, &line, 16)};
        entry.size = g_ascii_strtoull(line, &line, 16);
        entry.name = intern_text(g_strstrip(line), -1);
        if (entry.size && *entry.name) g_array_append_val(map, entry);
    }
    return map;
}
