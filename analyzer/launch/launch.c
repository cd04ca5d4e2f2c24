#include "launch/launch.h"

#include "base/format.h"
#include "base/units.h"
#include "keeper/keeper.h"
#include "launch/child.h"
#include "launch/lookout.h"
#include "launch/program.h"
#include "sizes.h"
#include "symbols/jit_dump.h"
#include "symbols/perf_map.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    char *folder, *sample, *allocator, *unwind, *max_size, *keep;
    gboolean append, force, light, holders, python_objects, interpreter_frames;
} typed;

const GOptionEntry launch_options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed.folder, "Write the trace to DIR", "DIR"},
    FLAG_OPTION("append", &typed.append, "Add to an earlier trace in DIR"),
    FLAG_OPTION("force", &typed.force, "Remove an earlier trace in DIR"),
    TEXT_OPTION("sample", &typed.sample, "SIZE",
                "Record about one heap block per SIZE bytes, such as 512KiB"),
    FLAG_OPTION("light", &typed.light, "Take no snapshots, and leave Python's small objects out"),
    FLAG_OPTION("holders", &typed.holders,
                "Take exact snapshots, and one at exit, whether or not memory rises"),
    FLAG_OPTION("python-objects", &typed.python_objects,
                "Record Python's small objects one by one"),
    FLAG_OPTION("interpreter-frames", &typed.interpreter_frames,
                "Also record the Python interpreter's own C frames"),
    TEXT_OPTION("allocator", &typed.allocator, "NAME",
                "Run on jemalloc, or on the library at a path"),
    TEXT_OPTION("unwind", &typed.unwind, "HOW",
                "Take stacks with the fast unwinder, or with libunwind"),
    TEXT_OPTION("max-size", &typed.max_size, "SIZE", "Stop recording when the trace reaches SIZE"),
    TEXT_OPTION("keep", &typed.keep, "SIZE",
                "Fold old events, so that the trace stays within SIZE"),
    {0},
};

/* A flag wins over its variable. */
static const char *setting(const char *flag, const char *variable) {
    const char *value = flag ? flag : g_getenv(variable);
    return value && (flag || *skip_blanks(value)) ? value : NULL;
}

/* For messages: whichever of the two the user gave. */
static const char *source(const char *flag, const char *option, const char *variable) {
    return flag ? option : variable;
}

static bool is_on(const char *variable) {
    const char *value = setting(NULL, variable);
    int state = value ? parse_switch(value) : 0;
    if (state < 0) fail("%s: '%s' is not 0 or 1", variable, value);
    return state;
}

static void export_switch(const char *variable, bool flag) {
    if (flag || is_on(variable)) g_setenv(variable, "1", true);
}

static void export_options(bool holders) {
    const char *sample = setting(typed.sample, "SEEP_SAMPLE"),
               *max_size = setting(typed.max_size, "SEEP_MAX_SIZE"),
               *unwind = setting(typed.unwind, "SEEP_UNWIND");
    const char *name = source(typed.sample, "--sample", "SEEP_SAMPLE");
    if (sample && need_size(name, sample) - 1 >= SAMPLE_MAX)
        fail("%s: '%s' is not between 1 byte and 1GiB", name, sample);
    if (sample && holders)
        fail("holders and lost bytes need every block, so they cannot be combined with %s", name);
    name = source(typed.max_size, "--max-size", "SEEP_MAX_SIZE");
    if (max_size && need_size(name, max_size) < 65536)
        fail("%s: '%s' is less than the least, 64KiB", name, max_size);
    if (unwind && !is_word(unwind, "fast") && !is_word(unwind, "libunwind"))
        fail("%s: '%s' is not fast or libunwind", source(typed.unwind, "--unwind", "SEEP_UNWIND"),
             unwind);
    if (sample) g_setenv("SEEP_SAMPLE", sample, true);
    if (max_size) g_setenv("SEEP_MAX_SIZE", max_size, true);
    if (unwind) g_setenv("SEEP_UNWIND", unwind, true);
    export_switch("SEEP_HOLDERS", holders);
    export_switch("SEEP_INTERPRETER_FRAMES", typed.interpreter_frames);
    export_switch("SEEP_PYTHON_OBJECTS", typed.python_objects);
}

/* Returns the bound, or 0. */
static uint64_t export_bound(void) {
    const char *keep = setting(typed.keep, "SEEP_KEEP"),
               *name = source(typed.keep, "--keep", "SEEP_KEEP");
    if (!keep) return 0;
    uint64_t bound = need_size(name, keep);
    if (bound < TRACE_LEAST_BOUND) fail("%s: '%s' is less than the least, 1MB", name, keep);
    g_setenv("SEEP_KEEP", keep, true);
    return bound;
}

static bool is_light(void) {
    return typed.light || setting(typed.sample, "SEEP_SAMPLE") ||
           (setting(NULL, "SEEP_HOLDERS") && !is_on("SEEP_HOLDERS"));
}

/* `pid` is 0 for a light recording. */
static void export_watcher(int pid, const char *folder) {
    g_unsetenv("SEEP_WATCHER");
    if (!pid) return;
    g_setenv("SEEP_WATCHER", text("%d", pid), true);
    /* Julia then writes the names and lines of the code that it compiles. */
    if (g_getenv("ENABLE_JITPROFILING")) return;
    g_setenv("ENABLE_JITPROFILING", "1", true);
    g_setenv("JITDUMPDIR", folder, false);
}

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

static bool is_rank(void) {
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "PMI_RANK",     "PMIX_RANK",
        "SLURM_STEP_ID",        "SLURM_PROCID", "MV2_COMM_WORLD_RANK"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (g_getenv(variables[i])) return true;
    return false;
}

static bool has_sibling_ranks(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (g_ascii_strtoull(g_getenv(variables[i]) ?: "", NULL, 10) > 1) return true;
    return false;
}

/* A file of the user's may have a trace's suffix. A process that could not write leaves an empty
 * one. */
static bool is_foreign(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) return true;
    if (!g_str_has_suffix(path, TRACE_SUFFIX)) return false;
    char magic[sizeof TRACE_MAGIC - 1];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, magic, sizeof magic);
    close(file);
    return size > 0 && memcmp(magic, TRACE_MAGIC, size) != 0;
}

static bool holds_trace(const char *folder) {
    g_autoptr(GPtrArray) files = trace_files(folder), packs = trace_packs(folder);
    FOR_EACH (char, path, files)
        if (!is_foreign(path)) return true;
    return packs->len;
}

void launch_remove_trace(const char *folder) {
    jit_dump_remove(folder);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (trace_owns(name) && !is_foreign(path) && unlink(path) != 0 && errno != ENOENT)
            fail("cannot remove %s: %s", path, g_strerror(errno));
    }
}

static const char *prepare_folder(const char *default_folder, bool appends) {
    const char *folder = setting(typed.folder, "SEEP_OUT");
    /* Under another seep, the variable is that run's folder. */
    if (!typed.folder && (default_folder || strstr(g_getenv("LD_PRELOAD") ?: "", "libseep.so")))
        folder = default_folder;
    for (int n = 1; !folder; n++) {
        folder =
            n == 1 ? TRACE_DEFAULT_FOLDER : g_intern_string(text(TRACE_DEFAULT_FOLDER "%d", n));
        if (!appends && !typed.force && holds_trace(folder)) folder = NULL;
    }
    if (g_str_has_prefix(folder, "~/")) /* a shell leaves --output=~/trace as it is */
        folder = g_intern_string(text("%s%s", g_get_home_dir(), folder + 1));
    if (g_file_test(folder, G_FILE_TEST_IS_REGULAR))
        fail("%s is a file; a trace is written to a folder", folder);
    if (g_mkdir_with_parents(folder, 0777) != 0 || access(folder, W_OK | X_OK) != 0)
        fail("cannot write to the folder %s: %s", folder, g_strerror(errno));
    if (!appends && !typed.force && holds_trace(folder))
        fail("%s holds an earlier trace; give --force to replace it, or --append to add to it",
             folder);
    if (typed.force || !appends) launch_remove_trace(folder);
    /* Permissions do not tell of a read-only or virtual file system. */
    g_autofree char *probe = g_build_filename(folder, ".seep-XXXXXX", NULL);
    int file = g_mkstemp(probe);
    if (file < 0) fail("cannot write to the folder %s: %s", folder, g_strerror(errno));
    close(file);
    unlink(probe);
    return g_intern_string(folder);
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
        if (image && image->header.start_realtime_ns >= end->start_ns &&
            strcmp(image->header.host, g_get_host_name()) == 0 &&
            (!last || image->header.start_realtime_ns > last->header.start_realtime_ns))
            last = image;
    }
    if (!last || last->header.ended == END_EXEC) return last;
    bool killed = WIFSIGNALED(end->status);
    uint32_t fields[] = {end->out_of_memory ? END_OOM
                         : killed           ? END_SIGNAL
                                            : END_EXIT,
                         killed ? WTERMSIG(end->status) : WEXITSTATUS(end->status)};
    int file = open(last->path, O_WRONLY | O_CLOEXEC);
    if (pwrite(file, fields, sizeof fields, offsetof(TraceHeader, ended)) < 0)
        say("cannot note how the command ended: %s", g_strerror(errno));
    close(file);
    last->running = false;
    last->last_ticks =
        (uint64_t)((double)(g_get_real_time() * 1000 - last->header.start_realtime_ns) /
                   last->header.ns_per_tick);
    perf_map_keep(last);
    return true;
}

Launch launch(char **command, const char *default_folder, bool holders) {
    if (typed.append && typed.force) fail("--append and --force cannot be combined");
    if (typed.force && has_sibling_ranks())
        fail("with --force, ranks would remove each other's traces; empty the folder before the "
             "job");
    if (typed.folder && !*typed.folder) fail("-o needs the name of a folder");
    if (typed.light && (holders || typed.holders))
        fail("--light takes no snapshots, which holders and lost bytes need");
    holders |= typed.holders || is_on("SEEP_HOLDERS");
    export_options(holders);
    uint64_t bound = export_bound();
    Launch result = {.shared_folder = typed.append || is_rank()};
    g_autofree char *program = program_find(command[0], &result.status);
    if (!program) return result;
    const char *allocator = setting(typed.allocator, "SEEP_ALLOCATOR");
    if (allocator) allocator = program_find_allocator(allocator);
    const char *shim = program_find_shim();
    result.folder = prepare_folder(default_folder, result.shared_folder);
    export_preload(shim, allocator);
    g_autofree char *absolute = realpath(result.folder, NULL);
    if (!absolute) fail("cannot write to the folder %s: %s", result.folder, g_strerror(errno));
    g_setenv("SEEP_OUT", absolute, true);

    const char *refusal = bound ? keeper_refusal(absolute) : NULL;
    if (refusal)
        fail("cannot keep a bound in %s: %s; record to a local disk", result.folder, refusal);
    if (bound) keeper_set_bound(absolute, bound);

    Lookout keeper = lookout_start_keeper(absolute, true);
    Lookout lookout = lookout_start_watcher(absolute, holders);
    export_watcher(holders || !is_light() ? lookout.pid : 0, absolute);
    ChildEnd end = child_run(program, command);
    lookout_stop(&lookout);
    lookout_stop(&keeper);
    if (end.exec_error) {
        say("cannot run %s: %s", command[0], program_why_failed(program, end.exec_error));
        result.status = end.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
        return result;
    }
    result.started = true;
    result.status = WIFSIGNALED(end.status) ? 128 + WTERMSIG(end.status) : WEXITSTATUS(end.status);
    result.traced = note_ending(result.folder, &end);
    if (!result.traced)
        say("%s was traced: %s",
            holds_trace(result.folder) && !result.shared_folder ? "only what the command started"
                                                                : "nothing",
            program_why_untraced(program, result.folder));
    return result;
}
