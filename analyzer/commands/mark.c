#include "base/format.h"
#include "commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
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
    gint64 now = g_get_real_time() * 1000;
    g_autofree char *folder = g_str_has_suffix(operands[0], TRACE_SUFFIX) &&
                                      g_file_test(operands[0], G_FILE_TEST_IS_REGULAR)
                                  ? g_path_get_dirname(operands[0])
                                  : g_strdup(operands[0]);
    g_autoptr(GPtrArray) files = trace_files(folder);
    if (!files->len) fail("%s holds no trace to mark", operands[0]);
    if (!any_running(files))
        fail("no process of %s is running, so there is nothing to mark", operands[0]);

    /* One write in append mode, so that marks from several callers cannot mix. */
    g_autofree char *path = g_build_filename(folder, TRACE_MARKS_FILE, NULL);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    const char *line =
        text("%s%" G_GINT64_FORMAT " %s\n",
             file >= 0 && lseek(file, 0, SEEK_END) == 0 ? MARKS_FILE_HEADER "\n" : "", now,
             shortened(printable(operands[1] ? operands[1] : ""), TRACE_MAX_LABEL));
    if (file < 0 || write(file, line, strlen(line)) != (ssize_t)strlen(line) || close(file) != 0)
        fail("cannot write %s: %s", path, g_strerror(errno));
    return 0;
}
