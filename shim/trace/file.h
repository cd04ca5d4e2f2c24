/* This image's trace file. Threads append without a lock: each reserves its range with one atomic
 * add. The first failure stops recording for good, so the trace is whole up to that moment. */
#pragma once

#include "base/sys.h"
#include "trace_format.h"

/* Mapped from the file; NULL if the file could not be made. */
extern TraceHeader *file_header;

/* Remembers what every image of this program shares. Call once, first. */
void file_prepare(uint32_t flags);
bool file_create(uint64_t fork_ticks);

/* In place of both, under `seep attach`: takes over a descriptor. Returns 0 or an error number. */
int file_adopt(int given, const char *path, const TraceHeader *identity, uint32_t flags);
/* Whether that `seep attach` is still there. */
bool file_is_wanted(void);
/* Both close such a file. The first ends it, and the second is for the child of a fork. */
void file_let_go(void);
void file_leave(void);

/* Opens the file again if the program has closed it. */
void file_keep_open(void);

bool file_append(const void *bytes, size_t size);
/* Appends a ring block of `size` bytes and maps it, or returns NULL. */
TraceRing *file_map_ring(uint32_t stream, size_t size);

void file_stop(int error);
INLINE bool file_stopped(void) { return !file_header || LOAD(file_header->stopped_ticks); }

/* Refines the header's tick length, which is measured over the life of the image. */
void file_calibrate(void);
INLINE uint64_t file_ticks(double nanoseconds) {
    return (uint64_t)(nanoseconds / file_header->ns_per_tick);
}

/* Keeps the JIT's /tmp/perf-PID.map beside the trace, before the pid is reused. */
void file_copy_perf_map(void);
/* Whether a process is there that takes this image's snapshots, or will once it has seen it. */
bool file_is_watched(void);
/* Warns if the trace has been deleted. */
void file_check(void);
