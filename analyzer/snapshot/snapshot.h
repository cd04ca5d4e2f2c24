/* Decides when to take snapshots of the processes in a trace folder, and takes them.
 *
 * In:  a running process, its image so far, and the runtimes that it may hold (runtime.h).
 * Out: snapshots beside the image (trace/snapshots.h). holders/ reads them. */
#pragma once

#include "base/base.h"
#include "snapshot/runtime.h"

typedef struct Watcher Watcher;

/* `runtimes` ends with NULL. */
Watcher *watcher_new(const char *folder, const Runtime *const *runtimes);
void watcher_free(Watcher *watcher);

/* Takes the snapshots that are due. Call every few milliseconds. */
void watcher_poll(Watcher *watcher);
/* Takes one of every running process now. Returns how many were taken, or -1 if none was and it
 * has said why. */
int watcher_take_all(Watcher *watcher);
