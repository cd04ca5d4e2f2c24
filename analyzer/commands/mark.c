#include "base/format.h"
#include "commands/commands.h"
#include "trace/outside_marks.h"

#include <fcntl.h>
#include <unistd.h>

/* A later mark would count as an iteration that never ran. */
static bool any_running(const GPtrArray *files) {
    bool running = false;
    for (guint i = 0; i < files->len && !running; i++) {
        int file = open(files->pdata[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        running = file >= 0 && image_writer(file) != WRITER_GONE;
        if (file >= 0) close(file);
    }
    return running;
}

int command_mark(char **arguments) {
    char **operands = parse_arguments(
        arguments, &(Syntax){"TRACE [LABEL]",
                             "End one iteration of a running trace, from outside the program.",
                             NULL, NULL, 1, 2, false, NULL});
    g_autofree char *folder = g_str_has_suffix(operands[0], TRACE_SUFFIX) &&
                                      g_file_test(operands[0], G_FILE_TEST_IS_REGULAR)
                                  ? g_path_get_dirname(operands[0])
                                  : g_strdup(operands[0]);
    g_autoptr(GPtrArray) files = trace_files(folder);
    if (!files->len) fail("%s holds no trace to mark", operands[0]);
    if (!any_running(files))
        fail("no process of %s is running, so there is nothing to mark", operands[0]);

    outside_marks_add(folder, shortened(printable(operands[1] ?: ""), TRACE_MAX_LABEL));
    return 0;
}
