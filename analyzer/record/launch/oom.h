/* Tells a kill for lack of memory from any other SIGKILL. The kernel counts the first kind in the
 * victim's memory cgroup, whether that or the whole machine ran out. */
#pragma once

#include "base/base.h"

typedef struct {
    char *cgroup; /* the text of the process's file in /proc; NULL if there is no count */
    uint64_t kills;
} OomCount;

/* The count rises a moment before the signal is sent, so the last look but one is what tells. */
typedef struct {
    int pid;
    OomCount earlier, last;
} OomWatch;

/* Call now and then while the process lives. It may move to another cgroup, and an earlier kill in
 * its own must not be taken for its death. */
void oom_look(OomWatch *watch);
/* Once it has ended: whether a process of its cgroup was killed for memory just now. Frees the
 * watch. */
bool oom_finish(OomWatch *watch);
