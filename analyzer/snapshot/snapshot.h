/* Decides when to take snapshots of one process, and takes them.
 *
 * In:  a running process, its image so far, and the runtimes that it may hold (runtime.h).
 * Out: snapshots beside the image (trace/snapshots.h). holders/ reads them. */
#pragma once

#include "snapshot/runtime.h"
#include "trace/image.h"

typedef struct Snapshotter Snapshotter;

/* `image`, and `file` which is open on it, outlive the snapshotter. `runtimes` ends with NULL. */
Snapshotter *snapshotter_new(Image *image, int file, const Runtime *const *runtimes);
void snapshotter_free(Snapshotter *subject);

/* Takes a snapshot if one is due. Call every few milliseconds. Returns why it failed, or NULL. */
const char *snapshotter_poll(Snapshotter *subject);
/* Returns whether it took one. `why` stays NULL if the process merely ended. */
bool snapshotter_take(Snapshotter *subject, const char **why);
