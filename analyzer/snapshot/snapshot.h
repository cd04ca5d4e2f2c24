/* Decides when to take snapshots of the processes in a trace folder, and takes them. */
#pragma once

#include "base/base.h"

typedef struct Watcher Watcher;

Watcher *watcher_new(const char *folder);
void watcher_free(Watcher *watcher);

/* Takes the snapshots that are due. Call every few milliseconds. */
void watcher_poll(Watcher *watcher);
/* Takes one of every running process now. Returns how many were taken, or -1 if none was and it
 * has said why. */
int watcher_take_all(Watcher *watcher);
