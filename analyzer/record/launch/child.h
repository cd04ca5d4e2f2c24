/* Starts the command, passes signals on to it, and waits. */
#pragma once

#include "base/base.h"
#include "trace/instant.h"

typedef struct {
    int pid, status; /* as from waitpid */
    int exec_error;
    bool out_of_memory;
    Instant start;
} ChildEnd;

ChildEnd child_run(const char *program, char **command);
/* Call once the watcher has ended. Ends and collects the clones that the command has left. */
void child_reap_clones(void);
