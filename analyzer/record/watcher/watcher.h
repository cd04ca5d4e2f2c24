/* Looks after the running processes of a trace folder, from outside.
 *
 * In:  a trace folder, and /proc.
 * Out: beside each image, samples of its resident memory (sampler.h), and snapshots
 *      (record/snapshot/). */
#pragma once

#include "base/base.h"

/* Why the watcher is there. That says which processes get snapshots, and what those may cost. */
typedef enum {
    WATCH_RUN,       /* those that were not recorded with --light */
    WATCH_CHECK,     /* the same, for a verdict that is worth more time */
    WATCH_HOLDERS,   /* the user has asked for them, and hears of a failure */
    WATCH_PRELOADED, /* those that no other watcher has */
} WatchPurpose;

typedef struct Watcher Watcher;

Watcher *watcher_new(const char *folder, WatchPurpose purpose);
void watcher_free(Watcher *watcher);

/* Does what is due, and waits until more is. Returns false at once if `link` can be read. */
bool watcher_serve(Watcher *watcher, int link);
/* Takes the snapshots that are owed, and reads those that wait. */
void watcher_finish(Watcher *watcher);
