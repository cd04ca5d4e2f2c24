/* The folder that a compactor looks after: what it holds, and when it may be changed. */
#pragma once

#include "trace/image.h"

typedef struct {
    char *path;
    int descriptor, bound_file; /* the second is -1 without a bound */
    TraceBound *bound;          /* mapped; NULL without one */
    uint64_t corrections;       /* the sum of those made to its count, which wraps around */
    bool has_said_failure;
} Folder;

Folder folder_open(const char *path);
void folder_close(Folder *folder);

/* Maps the bound file, if one has appeared. Returns false if another compactor of this machine has
 * it.
 */
bool folder_claim(Folder *folder);

/* What a file takes of the disk; 0 if there is none. */
uint64_t disk_bytes(const char *path);
/* Corrects the bound file's count, and returns it. */
uint64_t folder_measure(Folder *folder);
/* The count as it stands; and all that programs have added to it, from an arbitrary start. */
uint64_t folder_used(const Folder *folder);
static inline uint64_t folder_written(const Folder *folder) {
    return folder_used(folder) - folder->corrections;
}

/* Whatever a reader may still need is changed only between these two. The first waits for readers.
 * Under a bound it goes ahead when the room runs out; without one it soon gives up, and is false.
 */
bool folder_begin_change(const Folder *folder);
void folder_end_change(const Folder *folder);

/* Where this machine's compactor writes a file until it is whole. `name` tells several apart. */
const char *folder_draft(const Folder *folder, const char *name);
/* This machine's pack. */
const char *folder_pack(const Folder *folder);
void folder_remove_drafts(const Folder *folder);

/* Says once that something could not be written, and why, from errno. */
void folder_failed(Folder *folder, const char *what);
