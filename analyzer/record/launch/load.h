/* --for and --load: runs a client against a command that would not end by itself, and ends it. */
#pragma once

#include "record/launch/readiness.h"

extern const GOptionEntry load_options[];

typedef struct {
    const char *client; /* its shell command, or NULL */
    char **environment; /* for it, from before seep's own variables */
    const char *folder; /* of the trace */
    double limit;       /* in seconds; INFINITY for none */
    double start,
        ended_at; /* on the clock of seconds_now; the second is 0 until seep ends the command */
    Readiness readiness;
    int client_pid;      /* while it runs */
    GArray *tree;        /* a pidfd for each of the command's processes, as seep ended it */
    const char *failure; /* a sentence on why the load was not applied in full, or NULL */
} Load;

/* Checks the options. Call before the environment is changed. */
Load load_plan(void);
bool load_is_wanted(void);

/* Call often while the command runs. Returns the most seconds until the next call. */
double load_poll(Load *load, int command);
/* Call for each other child of seep's that has been collected. */
void load_note_child(Load *load, int command, int pid, int status);
/* Call once the command has ended, with its status from waitpid. Returns whether seep made it end.
 */
bool load_finish(Load *load, int status);
