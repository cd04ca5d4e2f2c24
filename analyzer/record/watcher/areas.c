#include "record/watcher/areas.h"

#include "base/area_names.h"
#include "base/format.h"
#include "process/guards.h"
#include "process/memory.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_AREAS = 64 };

typedef struct {
    uint64_t start, end;
    char access[5];
    const char *path;
} Mapping;

/* The kernel adds this to a memfd's name, and to that of any file that was unlinked. */
static const char *file_name(const char *path) {
    const char *name = base_name(path), *deleted = strstr(name, " (deleted)");
    return deleted ? text("%.*s", (int)(deleted - name), name) : name;
}

static const char *name_of(const Mapping *mapping, const Mapping *before, GArray *guards) {
    const char *path = mapping->path;
    bool adjoins = before->end == mapping->start;
    if (mapping->access[3] == 's') return text(AREA_SHARED "(%s)", file_name(path));
    if (g_str_equal(path, "[heap]")) return AREA_BREAK;
    if (g_str_equal(path, "[stack]")) return AREA_MAIN_STACK;
    if (*path == '[') return path;
    /* What a file's last page cannot hold follows it without a name. */
    if (!*path && adjoins && *before->path == '/' && g_str_equal(before->access, "rw-p"))
        path = before->path;
    if (*path) return text(AREA_STATIC "%s", file_name(path));
    bool has_guard =
        (adjoins && before->access[0] == '-' && before->end - before->start <= LARGEST_GUARD) ||
        g_array_binary_search(guards, &(TraceRange){mapping->start}, memory_range_order, NULL);
    return has_guard ? AREA_THREAD_STACKS : AREA_ANONYMOUS;
}

static bool is_memory(const Mapping *mapping) {
    static const char *const starts[] = {"/memfd:", "/SYSV", "/dev/shm/", "/dev/zero",
                                         "[anon_shmem:"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(mapping->path, starts[i])) return mapping->access[3] == 's';
    return false;
}

static GArray *each_mapping(int pid, double age) {
    GArray *areas = ARRAY_OF(AreaSample);
    g_autofree char *smaps = NULL;
    g_file_get_contents(text("/proc/%d/smaps", pid), &smaps, NULL, NULL);
    g_autoptr(GArray) guards = guards_of(pid);
    Mapping before = {.path = ""};
    /* Each mapping is a line as in `maps`, and then its figures, of which VmFlags is the last. */
    for (char *at = smaps, *figures, *flags;
         at && (figures = strchr(at, '\n')) && (flags = strstr(figures, "\nVmFlags:"));
         at = strchr(flags + 1, '\n')) {
        TEXT_SCOPE;
        if (at == figures) figures = strchr(++at, '\n');
        *figures++ = *flags = 0;
        Mapping mapping;
        int path = 0;
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (sscanf(at, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %*s %n", &mapping.start, &mapping.end,
                   mapping.access, &path) < 3)
            break;
        mapping.path = path ? at + path : "";
        uint64_t bytes = kernel_bytes(figures, is_memory(&mapping) ? "\nRss:" : "\nAnonymous:") +
                         kernel_bytes(figures, "\nSwap:");
        /* One that grows between two reads of the file is listed again. */
        while (areas->len && AT(AreaSample, areas, areas->len - 1).end > mapping.start)
            g_array_set_size(areas, areas->len - 1);
        if (bytes)
            APPEND(AreaSample, areas, age, mapping.start, mapping.end, bytes,
                   intern_text(name_of(&mapping, &before, guards), -1));
        before = mapping;
    }
    return areas;
}

static int by_bytes(const void *a, const void *b) {
    return COMPARE(((AreaSample *)b)->bytes, ((AreaSample *)a)->bytes);
}

GArray *areas_of(int pid, double age) {
    g_autoptr(GArray) each = each_mapping(pid, age);
    g_array_sort(each, by_bytes);
    GArray *areas = ARRAY_OF(AreaSample);
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL); /* places in `areas`, by name */
    FOR_EACH_VALUE (AreaSample, area, each) {
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(sums, area->name));
        if (areas->len < MOST_AREAS) {
            g_array_append_val(areas, *area);
        } else if (place) {
            AT(AreaSample, areas, place).bytes += area->bytes;
        } else if (areas->len < 2 * MOST_AREAS) {
            g_hash_table_insert(sums, (void *)area->name, GUINT_TO_POINTER(areas->len));
            APPEND(AreaSample, areas, age, 0, 0, area->bytes, area->name);
        }
    }
    return areas;
}
