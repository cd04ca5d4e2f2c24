/* Decides when to take snapshots of one process, and takes them.
 *
 * In:  a running process, its image so far, and the runtimes that it may hold (runtime.h).
 * Out: snapshots beside the image (trace/snapshots.h). holders/ reads them. */
#pragma once

#include "heap/runtime.h"
#include "trace/image.h"

typedef struct Snapshotter Snapshotter;

/* `file` is open on the image at `path`, and outlives the snapshotter. `runtimes` ends with NULL.
 * Returns NULL if the image cannot be read. */
Snapshotter *snapshotter_new(const char *path, int file, const Runtime *const *runtimes);
void snapshotter_free(Snapshotter *snapshotter);

/* Takes a snapshot if one is due, and returns the seconds until it should be called again. `why` is
 * set if one that was asked for failed. */
double snapshotter_poll(Snapshotter *snapshotter, const char **why);
/* Returns whether it took one. `why` stays NULL if the process merely ended. */
bool snapshotter_take(Snapshotter *snapshotter, const char **why);
/* Takes a last one, if that is due, of a process that `seep attach` is about to let go. */
void snapshotter_finish(Snapshotter *snapshotter, const char **why);
