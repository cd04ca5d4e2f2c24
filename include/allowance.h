/* A trace's *allowance*: how large it may get, so that the program still has room. The shim stops
 * recording there, and `seep run` keeps the trace well within it. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/vfs.h>

/* One part in so many: of the room that the disk would have without the trace, and of the memory
 * that the program may use. */
enum { ALLOWANCE_DISK_PARTS = 3, ALLOWANCE_MEMORY_PARTS = 16 };
/* Many traces together must not fill a disk either. So the last so many bytes are never counted as
 * room; of a small disk, one part in so many. */
enum { DISK_RESERVE = 64 << 20, DISK_RESERVE_PARTS = 8 };

static inline bool disk_is_memory(const struct statfs *disk) {
    return disk->f_type == TMPFS_MAGIC || (uint32_t)disk->f_type == RAMFS_MAGIC;
}

/* `used` is what the trace takes now. Some file systems do not know their size. */
static inline uint64_t allowance_on_disk(const struct statfs *disk, uint64_t used) {
    if (!disk->f_blocks) return UINT64_MAX;
    uint64_t block = disk->f_frsize ?: disk->f_bsize, room = disk->f_bavail * block + used,
             reserve = disk->f_blocks * block / DISK_RESERVE_PARTS;
    if (reserve > DISK_RESERVE) reserve = DISK_RESERVE;
    return room > reserve ? (room - reserve) / ALLOWANCE_DISK_PARTS : 0;
}
