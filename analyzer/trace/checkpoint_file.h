/* The file of a checkpoint (checkpoint.h): a header, and compressed parts. */
#pragma once

#include "trace/image.h"
#include "trace/parts.h"

#define CHECKPOINT_MAGIC "seepchk\n"
#define CHECKPOINT_DAMAGED "its checkpoint is damaged"

enum { CHECKPOINT_VERSION = 2 };

typedef enum { PART_TIMING, PART_DEFINITIONS, PART_REPLAY, CHECKPOINT_PARTS } CheckpointPart;

/* The parts follow, in order. */
typedef struct {
    char magic[8];
    uint32_t version, checksum; /* of the fields below */
    uint64_t image_start_ns;    /* says whose it is */
    uint64_t ticks;             /* the events up to here are compacted */
    FilePart parts[CHECKPOINT_PARTS];
} CheckpointHeader;

static inline uint32_t checkpoint_checksum(const CheckpointHeader *header) {
    return trace_checksum(&header->image_start_ns,
                          sizeof *header - offsetof(CheckpointHeader, image_start_ns));
}

/* Reads the header. Returns NULL, or why it is not that of this image's checkpoint. */
const char *checkpoint_header_fault(int file, const Image *image, CheckpointHeader *header);
/* NULL if it is damaged. */
GBytes *checkpoint_read_part(int file, const CheckpointHeader *header, CheckpointPart part);

/* NULL, with the image marked as damaged, if it cannot be read. */
GBytes *checkpoint_part(Image *image, CheckpointPart part);
/* The `ticks` of the checkpoint that is on disk now; 0 if there is none. */
uint64_t checkpoint_ticks(const Image *image);
