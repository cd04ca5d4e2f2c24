/* Looks after the running processes of a trace folder, from outside.
 *
 * In:  a trace folder, and /proc.
 * Out: beside each image, samples of its resident memory (sampler.h); and snapshots, if it asked
 * for them (record/snapshot/snapshot.h). */
#pragma once

#include "base/base.h"

typedef struct Watcher Watcher;

/* With `is_asked` it takes the snapshots that the user asked for, and else those that nobody did.
 */
Watcher *watcher_new(const char *folder, bool is_asked);
void watcher_free(Watcher *watcher);

/* Does what is due. Returns the seconds until it should be called again. */
double watcher_poll(Watcher *watcher);
/* Takes a snapshot of every running process now. Returns how many were taken, or -1 if none was and
 * it has said why. */
int watcher_take_all(Watcher *watcher);
/* Takes the last snapshots of processes that `seep attach` is about to let go. */
void watcher_finish(Watcher *watcher);
