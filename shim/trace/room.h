/* Whether the trace folder has room, under SEEP_MAX_SIZE and SEEP_KEEP. All processes that write to
 * it add to counts which they map from files there. */
#pragma once

#include <stddef.h>

/* Call once, when the folder exists. */
void room_prepare(void);
/* In its place, under `seep attach`: maps the counts from these two, and closes them. */
void room_adopt(long size_file, long bound_file);
void room_leave(void);

/* Both count the bytes, and return 0 or why they may not be written: EDQUOT or a STOP_ code. The
 * first is for a new file's header. */
int room_for_file(size_t size);
int room_for(size_t size);
