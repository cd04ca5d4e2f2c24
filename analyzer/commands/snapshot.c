#include "record/snapshot/snapshot.h"
#include "base/format.h"
#include "commands/commands.h"
#include "heap/runtimes/runtimes.h"
#include "process/core.h"
#include "trace/trace.h"

#include <unistd.h>

static bool wants_snapshot(const Image *image) {
    int file = image_open_member(image, MEMBER_TRACE);
    bool runs = image_writer(file) == WRITER_RUNNING;
    close(file);
    return runs && g_str_equal(image->header.host, g_get_host_name()) &&
           image->header.flags & (TRACE_HOLDERS | TRACE_UNASKED_HOLDERS);
}

static GPtrArray *open_images(const char *folder) {
    GPtrArray *images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    g_autoptr(GPtrArray) paths = trace_files(folder);
    FOR_EACH (char, path, paths) {
        const char *why;
        Image *image = image_open(path, &why);
        if (image) g_ptr_array_add(images, image);
    }
    return images;
}

static int take_of_running(const char *folder, const GPtrArray *images) {
    int taken = 0;
    const char *first_why = NULL;
    FOR_EACH (Image, image, images) {
        const char *why = NULL;
        taken += wants_snapshot(image) &&
                 snapshot_take(image->path, (SnapshotOrder){FROM_STOPPED}, runtimes, &why);
        first_why = first_why ?: why;
    }
    if (first_why && !taken) fail("%s", first_why);
    if (first_why) say("%s", first_why);
    if (!taken)
        fail("no snapshot was taken: it needs a process of %s that is running here, recorded with "
             "SEEP_HOLDERS=1 or without --light",
             folder);
    return taken;
}

/* After an exec, the last image of a process is the one that crashed. */
static int take_of_core(const char *folder, const GPtrArray *images, const char *core) {
    Space space;
    const char *why;
    if (!space_of_core(core, &space, &why)) fail("cannot read %s: %s", core, why);
    space_close(&space);
    if (space.cut_bytes) fail("cannot read %s: " CUT_SHORT, core);
    const Image *last = NULL;
    FOR_EACH (Image, image, images)
        if (image->header.pid == space.pid && image->header.ended != END_EXEC) last = image;
    if (!last) fail("%s is the core of pid %d, which %s does not have", core, space.pid, folder);
    if (!snapshot_take(last->path, (SnapshotOrder){FROM_CORE, .core = core}, runtimes, &why))
        fail("no snapshot was taken: %s", why ?: "the trace ends before the process did");
    return 1;
}

int command_snapshot(char **arguments) {
    static char *core;
    static const GOptionEntry options[] = {
        TEXT_OPTION("core", &core, "FILE", "Read the core file of a process that has crashed"),
        {0},
    };
    static const char summary[] =
        "Stop a trace's running processes, and note who holds their memory.\n"
        "For a program that was preloaded with SEEP_HOLDERS=1, or for one more than 'seep run' "
        "takes.";
    char **operands =
        parse_arguments(arguments, &(Syntax){"TRACE", summary, options, NULL, 1, 1, false, NULL});
    if (!g_file_test(operands[0], G_FILE_TEST_IS_DIR))
        fail("%s is not a trace folder", operands[0]);
    g_autoptr(GPtrArray) images = open_images(operands[0]);
    int taken =
        core ? take_of_core(operands[0], images, core) : take_of_running(operands[0], images);
    printf("Took %s.\n", format_plural(taken, "snapshot"));
    return 0;
}
