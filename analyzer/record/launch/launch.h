/* Runs a command with the shim preloaded: what `seep run` and `seep check` share.
 *
 * In:  a command, and the recording options.
 * Out: a trace folder, with snapshots if they were asked for, and how the command ended. */
#pragma once

#include "record/launch/load.h"
#include "record/launch/recording.h"

enum {
    EXIT_COMMAND_FAILED = 3,
    EXIT_OWN_FAILURE = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

typedef struct {
    const char *folder;
    int status;   /* as a shell would give it */
    bool started; /* the command was found and executed */
    bool traced;
    const char *load_failure; /* see Load; or NULL */
    bool shared_folder;       /* other runs may be writing there too */
} Launch;

/* The last two are as in recording.h. Fails if it cannot set the run up. */
Launch launch(char **command, const char *default_folder, bool holders);
