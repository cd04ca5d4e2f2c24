/* Starts the command, passes signals on to it, and waits. */
#pragma once

#include "record/launch/load.h"
#include "trace/instant.h"

typedef struct {
    int pid, status; /* as from waitpid */
    int exec_error;
    bool out_of_memory;
    bool was_ended; /* by --for or --load */
    Instant start;
} ChildEnd;

ChildEnd child_run(const char *program, char **command, Load *load);
/* Call once the watcher has ended. Ends and collects the clones that the command has left. */
void child_reap_clones(void);
