/* Whether a process's seccomp filters could kill it for one of the calls in calls.h. */
#pragma once

#include "record/attach/target.h"

/* Each is NULL if they could not, or else the cause and the remedy. */
typedef struct {
    const char *of_recording;  /* even with a shim that is there already */
    const char *of_injections; /* never NULL if the first is not */
} Danger;

/* Reading a thread's filters stops it briefly. One that was found safe is not read again unless it
 * has gained a filter. */
Danger filter_danger(const Target *target);
