#include "base/format.h"
#include "commands/commands.h"
#include "record/watcher/watcher.h"

int command_snapshot(char **arguments) {
    static const char summary[] =
        "Stop a trace's running processes briefly, and note who holds their memory.\n"
        "For a program that was preloaded with SEEP_HOLDERS=1, or for one more than 'seep run' "
        "takes.";
    char **operands =
        parse_arguments(arguments, &(Syntax){"TRACE", summary, NULL, NULL, 1, 1, false, NULL});
    if (!g_file_test(operands[0], G_FILE_TEST_IS_DIR))
        fail("%s is not a trace folder", operands[0]);
    Watcher *watcher = watcher_new(operands[0], true);
    int taken = watcher_take_all(watcher);
    watcher_free(watcher);
    if (taken < 0) return EXIT_CANNOT;
    if (!taken)
        fail("no snapshot was taken: it needs a process of %s that is running here, recorded with "
             "SEEP_HOLDERS=1 or without --light",
             operands[0]);
    printf("Took %s.\n", format_plural(taken, "snapshot"));
    return 0;
}
