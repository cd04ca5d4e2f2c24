#include "trace/checkpoint_file.h"

#include <string.h>
#include <unistd.h>

const char *checkpoint_header_fault(int file, const Image *image, CheckpointHeader *header) {
    if (pread(file, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, CHECKPOINT_MAGIC, sizeof header->magic) != 0)
        return CHECKPOINT_DAMAGED;
    if (header->version > CHECKPOINT_VERSION) return "its checkpoint is from a newer seep";
    bool is_sound = header->checksum == checkpoint_checksum(header) && header->ticks &&
                    header->ticks < TRACE_MAX_TICKS &&
                    header->image_start_ns == image->header.start_realtime_ns;
    return is_sound ? NULL : CHECKPOINT_DAMAGED;
}

GBytes *checkpoint_read_part(int file, const CheckpointHeader *header, CheckpointPart part) {
    uint64_t offset = sizeof *header;
    for (CheckpointPart earlier = 0; earlier < part; earlier++)
        offset += header->parts[earlier].size;
    return part_read(file, offset, header->parts[part]);
}

GBytes *checkpoint_part(Image *image, CheckpointPart part) {
    int file = image_open_member(image, MEMBER_CHECKPOINT);
    CheckpointHeader header;
    bool is_same =
        !checkpoint_header_fault(file, image, &header) && header.ticks == image->compacted_ticks;
    GBytes *bytes = is_same ? checkpoint_read_part(file, &header, part) : NULL;
    if (file >= 0) close(file);
    if (!bytes) image_damaged(image, CHECKPOINT_DAMAGED);
    return bytes;
}

uint64_t checkpoint_ticks(const Image *image) {
    int file = image_open_member(image, MEMBER_CHECKPOINT);
    if (file < 0) return 0;
    CheckpointHeader header;
    uint64_t ticks = checkpoint_header_fault(file, image, &header) ? 0 : header.ticks;
    close(file);
    return ticks;
}
