#include "record/launch/recording.h"

#include "base/format.h"
#include "base/units.h"
#include "record/launch/bound.h"
#include "record/launch/folder.h"
#include "sizes.h"
#include "trace_format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct {
    char *folder, *sample, *allocator, *unwind, *max_size, *keep;
    gboolean append, force, light, holders, python_objects, interpreter_frames;
} typed;

const GOptionEntry recording_options[] = {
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
                "Compact old events, to stay within SIZE (by default 1GB)"),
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
    return typed.light || (setting(NULL, "SEEP_HOLDERS") && !is_on("SEEP_HOLDERS"));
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

Recording recording_plan(bool holders) {
    if (typed.append && typed.force) fail("--append and --force cannot be combined");
    if (typed.force && has_sibling_ranks())
        fail("with --force, ranks would remove each other's traces; empty the folder before the "
             "job");
    if (typed.folder && !*typed.folder) fail("-o needs the name of a folder");
    if (typed.light && (holders || typed.holders))
        fail("--light takes no snapshots, which holders and lost bytes need");
    if (holders && setting(typed.sample, "SEEP_SAMPLE"))
        fail("lost bytes need every block, so they cannot be counted with %s",
             source(typed.sample, "--sample", "SEEP_SAMPLE"));
    holders |= typed.holders || is_on("SEEP_HOLDERS");
    export_options(holders);
    return (Recording){.holders = holders,
                       .is_shared = typed.append || is_rank(),
                       .bound = export_bound(),
                       .allocator = setting(typed.allocator, "SEEP_ALLOCATOR")};
}

void recording_begin(Recording *recording, const char *default_folder) {
    const char *folder = setting(typed.folder, "SEEP_OUT");
    /* Under another seep, the variable is that run's folder. */
    if (!typed.folder && (default_folder || strstr(g_getenv("LD_PRELOAD") ?: "", "libseep.so")))
        folder = default_folder;
    recording->is_new = !folder || !g_file_test(folder, G_FILE_TEST_EXISTS);
    recording->folder = folder = folder_prepare(folder, recording->is_shared, typed.force);
    g_autofree char *absolute = realpath(folder, NULL);
    if (!absolute) fail("cannot write to the folder %s: %s", folder, g_strerror(errno));
    g_setenv("SEEP_OUT", recording->absolute = g_intern_string(absolute), true);

    if (recording->is_check) g_setenv("SEEP_THIN", "0", true);
    bound_begin(absolute, folder, recording->bound);
    recording->compactor = background_start_compactor(absolute, recording->outlives_seep);
    recording->watcher = background_start_watcher(absolute, recording->holders    ? WATCH_HOLDERS
                                                            : recording->is_check ? WATCH_CHECK
                                                                                  : WATCH_RUN);
    export_watcher(recording->holders || !is_light() ? recording->watcher.pid : 0, absolute);
}
