#include "commands/commands.h"
#include "record/launch/launch.h"

#include <signal.h>

int command_run(char **arguments) {
    static gboolean quiet;
    static const GOptionEntry options[] = {
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Only record; print no headline", NULL}, {0}};
    failure_status = EXIT_OWN_FAILURE;
    char **command = parse_arguments(
        arguments, &(Syntax){"-- COMMAND...",
                             "Record a command and its children. Ends with the command's status.",
                             options, NULL, 1, G_MAXINT, true, recording_options, load_options});
    Launch run = launch(command + (strcmp(*command, "--") == 0), NULL, false);
    /* Nothing that goes wrong from here on may replace the command's status. */
    failure_status = run.status;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (run.load_failure) say("%s", run.load_failure);
    if (run.started) finish_recording(run.folder, quiet);
    return run.status;
}
