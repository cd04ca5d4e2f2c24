/* Records processes that are already running, and leaves them running.
 *
 * In:  a process ID, and the recording options.
 * Out: a trace folder.
 *
 * Each process is an *attachment* (attachment.h). It is inspected (target.h); one of its threads is
 * borrowed to load the shim (load.c); and that is asked to record (request.h). */
#pragma once

#include "record/launch/recording.h"

typedef struct {
    int pid;
    double seconds; /* INFINITY: until a signal, or the end of the processes */
    bool children, alone, despite_seccomp, is_quiet;
} AttachWish;

/* Returns once it has let go. Fails, with one line, if it cannot attach to `pid`, or
 * may have killed a process. */
void attach(const AttachWish *wish, Recording *recording);
