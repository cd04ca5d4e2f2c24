/* An image's checkpoint: what is left of its old events once their space has been given back. It is
 * kept beside the trace file. docs/trace-format.md has the layout.
 *
 * This file reads and writes what the image itself knows. replay/saved.h has the rest. */
#pragma once

#include "trace/image.h"
#include "trace/parts.h"

#define CHECKPOINT_MAGIC "seepchk\n"

enum { CHECKPOINT_VERSION = 1 };

typedef enum { PART_TIMING, PART_DEFINITIONS, PART_REPLAY, CHECKPOINT_PARTS } CheckpointPart;

/* The parts follow, in order. */
typedef struct {
    char magic[8];
    uint32_t version, checksum; /* of the fields below */
    uint64_t image_start_ns;    /* says whose it is */
    uint64_t ticks;             /* the events up to here are folded */
    FilePart parts[CHECKPOINT_PARTS];
} CheckpointHeader;

static inline uint32_t checkpoint_checksum(const CheckpointHeader *header) {
    return trace_checksum(&header->image_start_ns,
                          sizeof *header - offsetof(CheckpointHeader, image_start_ns));
}

/* Before the image's first scan: takes in the timing part, if there is a checkpoint. */
void checkpoint_load(Image *image);
/* NULL, with the image marked as damaged, if it cannot be read. */
GBytes *checkpoint_part(Image *image, CheckpointPart part);
/* The `ticks` of the checkpoint that is on disk now; 0 if there is none. */
uint64_t checkpoint_ticks(const Image *image);

/* The bytes of a checkpoint at `ticks`. Each stream's `first_sequence` must say which chunks replay
 * still needs; the image's `dropped` then has the ranges of all the others. NULL if it has a value
 * that could not be read back. */
GString *checkpoint_bytes(Image *image, uint64_t ticks, const GString *replay_part);
