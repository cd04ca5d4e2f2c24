/* Takes one snapshot: reads an address space beside its trace, and stores who holds what.
 *
 * In:  an image, and a clone of its process, that process itself, or its core file.
 * Out: a snapshot beside the image (trace/snapshots.h). report/holders/ reads it. */
#pragma once

#include "heap/runtime.h"
#include "trace/image.h"

/* What reading a heap of small objects takes. */
#define READING_SECONDS_PER_BYTE 5e-9

typedef enum {
    FROM_CLONE,
    FROM_RUNNING, /* the process, as it runs on */
    FROM_STOPPED, /* the process, with all its threads stopped meanwhile */
    FROM_CORE,
} SnapshotSource;

typedef struct {
    SnapshotSource source;
    SnapshotCall call;    /* FROM_CLONE: as the shim left it */
    int handle;           /* FROM_CLONE: see clones.h */
    GArray *threads;      /* FROM_CLONE: FrozenThreads, from just before */
    const char *core;     /* FROM_CORE: its path */
    const GArray *copied; /* as in a Graph */
    bool is_pressing;     /* no other can stand in for it, so it is read at once */
    bool at_exit;         /* as in a Snapshot */
} SnapshotOrder;

typedef enum {
    SNAPSHOT_NONE,
    SNAPSHOT_TAKEN,
    SNAPSHOT_TAKEN_IN_PART, /* much of the process's memory is kept out of its clones */
} SnapshotResult;

/* `runtimes` ends with NULL. If none is taken, `why` says what to change; it is NULL if the process
 * merely ended. */
SnapshotResult snapshot_take(const char *path, SnapshotOrder order, const Runtime *const *runtimes,
                             const char **why);

/* Why a running process may not be read, or NULL. */
const char *snapshot_refusal(const Image *image);
/* Leaves that reason, or another, in place of a snapshot. */
void snapshot_note_failure(const Image *image, const char *why);
