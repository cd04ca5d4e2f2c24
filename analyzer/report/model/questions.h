/* A first look at a trace, which asks what a snapshot would be needed for. */
#pragma once

#include "trace/snapshots.h"

/* Gives a SnapshotNeed for each time that something grew, or may have been lost, in the image at
 * `path`. NULL if it cannot be read. It opens no program or library. */
GArray *questions_of(const char *path);
