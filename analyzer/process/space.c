#include "process/space.h"

#include "base/format.h"

#include <string.h>

Space space_of_process(int pid, int source, GArray *threads) {
    g_autofree char *program = g_file_read_link(text("/proc/%d/exe", source), NULL);
    GArray *areas = memory_areas(source);
    return (Space){pid, g_intern_string(program), areas, memory_open(source, areas),
                   g_array_ref(threads)};
}

/* MADV_WIPEONFORK leaves a clone zeros, which must not pass for the program's memory. */
static void drop_wiped_areas(int clone, GArray *areas) {
    g_auto(GStrv) lines = read_lines(text("/proc/%d/smaps", clone), NULL);
    uint64_t start = 0;
    for (char **line = lines, *end; line && *line; line++) {
        uint64_t number = strtoull(*line, &end, 16);
        if (*end == '-') start = number;
        const Area *area = g_str_has_prefix(*line, "VmFlags:") && strstr(*line, " wf")
                               ? memory_area_at(areas, start)
                               : NULL;
        if (area) g_array_remove_index(areas, area - (Area *)areas->data);
    }
}

Space space_of_clone(int pid, int clone, GArray *threads, int maker, uint64_t maker_sp) {
    Space space = space_of_process(pid, clone, threads);
    drop_wiped_areas(clone, space.areas);
    space.maker_sp = maker_sp;
    guint at = 0;
    while (at < threads->len && AT(FrozenThread, threads, at).tid != maker) at++;
    if (at == threads->len) APPEND(FrozenThread, threads, maker);
    AT(FrozenThread, threads, at).sp = maker_sp;
    return space;
}

void space_close(Space *space) {
    memory_close(&space->memory);
    g_array_unref(space->areas);
    g_array_unref(space->threads);
}

void space_refresh(Space *space) {
    g_autoptr(GArray) now = memory_areas(space->pid);
    if (!now->len) return;
    g_array_set_size(space->areas, 0);
    g_array_append_vals(space->areas, now->data, now->len);
}

GArray *space_running_threads(int pid) {
    GArray *threads = ARRAY_OF(FrozenThread);
    g_autoptr(GArray) tids = process_threads(pid);
    FOR_EACH_VALUE (int, tid, tids) {
        TEXT_SCOPE;
        APPEND(FrozenThread, threads, .tid = *tid, .sp = process_call(pid, *tid).sp);
    }
    return threads;
}
