/* Starts the command, passes signals on to it, and waits. */
#pragma once

#include "base/base.h"

typedef struct {
    int pid, status; /* as from waitpid */
    int exec_error;
    bool out_of_memory;
    uint64_t start_ns;
} ChildEnd;

ChildEnd child_run(const char *program, char **command);
