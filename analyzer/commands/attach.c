#include "record/attach/attach.h"
#include "base/units.h"
#include "commands/commands.h"

#include <math.h>
#include <signal.h>

int command_attach(char **arguments) {
    static gboolean quiet, children, alone, despite_seccomp;
    static char *typed_time;
    static const GOptionEntry options[] = {
        TEXT_OPTION("for", &typed_time, "TIME", "Let go after TIME, such as 60s or 10min"),
        FLAG_OPTION("children", &children,
                    "Record its descendants too, and those that start later"),
        FLAG_OPTION("alone", &alone, "Count the trace as complete without its descendants"),
        FLAG_OPTION("despite-seccomp", &despite_seccomp,
                    "Attach even if a seccomp filter may kill the process for it"),
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no progress and no headline", NULL},
        {0}};
    char **operands = parse_arguments(
        arguments, &(Syntax){"PID", "Record a running process until Ctrl-C, then leave it running.",
                             options, recording_options, 1, 1, false, NULL});
    double seconds = need_seconds("--for", typed_time);
    if (children && alone) fail("--children and --alone cannot be combined");
    Recording recording = recording_plan(false);
    attach(&(AttachWish){need_count("PID", operands[0], 0), seconds, children, alone,
                         despite_seccomp, quiet},
           &recording);
    signal(SIGPIPE, SIG_IGN);
    finish_recording(recording.folder, quiet);
    return 0;
}
