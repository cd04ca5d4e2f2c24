/* Compacts images' old events into their checkpoints, and gives the space back. A kill at any
 * moment leaves a whole trace: each checkpoint is on the disk before anything that it replaces is
 * dropped.
 */
#pragma once

#include "record/compactor/folder.h"

typedef struct {
    Image *image;   /* newly opened */
    bool is_wanted; /* else it only has marks that count for the others */
    uint64_t bytes; /* in its chunks */
} CompactionRequest;

/* Takes over the images of the CompactionRequests. Returns the bytes of those that were wanted, and
 * could not be compacted. */
uint64_t compact_images(Folder *folder, const GArray *requests);

/* Returns false, with errno set, if the file system cannot free a part of a file. */
bool punch_hole(int file, Extent extent);
