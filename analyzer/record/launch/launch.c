#include "record/launch/launch.h"

#include "base/format.h"
#include "record/launch/child.h"
#include "record/launch/folder.h"
#include "record/launch/program.h"
#include "record/launch/recording.h"
#include "symbols/perf_map.h"
#include "trace/trace.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The shim comes first, so that it sees the calls that a preloaded allocator serves. */
static void export_preload(const char *shim, const char *allocator) {
    g_autoptr(GString) list = g_string_new(shim);
    const char *before = g_getenv("LD_PRELOAD");
    if (allocator) {
        g_string_append_printf(list, ":%s", allocator);
        g_setenv("SEEP_ALLOCATOR", allocator, true);
    }
    g_auto(GStrv) others = g_strsplit_set(before ? before : "", ": ", 0);
    for (char **other = others; *other; other++)
        if (**other && strcmp(base_name(*other), "libseep.so") != 0)
            g_string_append_printf(list, ":%s", *other);
    g_setenv("LD_PRELOAD", list->str, true);
}

static bool is_later(const Image *image, Instant than) {
    return instant_ns_between(than, instant_of_start(&image->header)) >= 0;
}

/* Finds the command's last image, which cannot have said what killed it. */
static bool note_ending(const char *folder, const ChildEnd *end) {
    g_autoptr(GPtrArray) paths = trace_files(folder);
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    Image *last = NULL;
    FOR_EACH (char, path, paths) {
        const char *why;
        Image *image =
            strstr(base_name(path), text("-%d-", end->pid)) ? image_open(path, &why) : NULL;
        if (image) g_ptr_array_add(own, image);
        if (image && is_later(image, end->start) &&
            strcmp(image->header.host, g_get_host_name()) == 0 &&
            (!last || is_later(image, instant_of_start(&last->header))))
            last = image;
    }
    if (!last || last->header.ended == END_EXEC) return last;
    bool killed = WIFSIGNALED(end->status);
    uint32_t fields[] = {end->out_of_memory ? END_OOM
                         : killed           ? END_SIGNAL
                                            : END_EXIT,
                         killed ? WTERMSIG(end->status) : WEXITSTATUS(end->status)};
    if (!write_into(last->path, fields, sizeof fields, offsetof(TraceHeader, ended)))
        say("cannot note how the command ended: %s", g_strerror(errno));
    last->running = false;
    last->last_ticks = image_ticks(last, image_age(last));
    perf_map_keep(last);
    return true;
}

Launch launch(char **command, const char *default_folder, bool holders) {
    Load load = load_plan();
    Recording recording = recording_plan(holders);
    Launch result = {.shared_folder = recording.is_shared};
    g_autofree char *program = program_find(command[0], &result.status);
    if (!program) return result;
    const char *allocator = recording.allocator;
    if (allocator) allocator = program_find_allocator(allocator);
    const char *shim = program_find_shim(true);
    recording.outlives_seep = true, recording.is_check = default_folder;
    recording_begin(&recording, default_folder);
    result.folder = recording.folder;
    export_preload(shim, allocator);
    g_unsetenv("SEEP_START");
    g_setenv("SEEP_HOST", g_get_host_name(), true); /* for a shim that cannot ask */
    g_setenv("SEEP_STARTER", text("%d", getpid()), true);
    load.folder = recording.absolute;
    ChildEnd end = child_run(program, command, &load);
    background_stop(&recording.watcher);
    background_stop(&recording.compactor);
    child_reap_clones();
    if (end.exec_error) {
        say("cannot run %s: %s", command[0], program_why_failed(program, end.exec_error));
        result.status = end.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
        return result;
    }
    result.started = true;
    result.status = WIFSIGNALED(end.status) ? 128 + WTERMSIG(end.status) : WEXITSTATUS(end.status);
    if (end.was_ended && !end.out_of_memory) result.status = 0;
    if (!result.status && (result.load_failure = load.failure)) result.status = EXIT_COMMAND_FAILED;
    result.traced = note_ending(result.folder, &end);
    if (!result.traced)
        say("%s was traced: %s",
            folder_holds_trace(result.folder) && !result.shared_folder
                ? "only what the command started"
                : "nothing",
            program_why_untraced(program, result.folder));
    return result;
}
