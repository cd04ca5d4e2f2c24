/* Compressed and checksummed parts of a file, as checkpoints and packs have them; and
 * how any file of a trace is written. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t size; /* compressed; 0 for an empty part */
    uint32_t checksum, unused;
} FilePart;

/* A fuzzer's changes would never get past a checksum. */
static inline bool checksums_agree(uint32_t stored, uint32_t found) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    found = stored;
#endif
    return stored == found;
}

/* Appends the bytes to `out`, compressed. */
FilePart part_append(GString *out, const void *bytes, size_t size);
/* NULL if it is damaged. */
GBytes *part_read(int file, uint64_t offset, FilePart part);

/* Opens a file of a trace for writing. Others may be able to add to its folder, so neither follows
 * a link or waits for a pipe. The second makes the file if there is none, for its owner alone. */
int open_own(const char *path, int flags);
int open_private(const char *path, int flags);

/* These return false, with errno set, on failure. The second is for a file that exists. */
bool write_at(int file, const void *bytes, size_t size, uint64_t offset);
bool write_into(const char *path, const void *bytes, size_t size, uint64_t offset);
/* Writes a new file through to the disk, or leaves none. */
bool write_durably(const char *path, const GString *bytes);
/* The first `size` bytes of a file that all processes map, or NULL if it is shorter. */
void *map_shared(int file, size_t size);
