/* Whether the trace may grow: within its allowance (allowance.h), its bound and SEEP_MAX_SIZE. All
 * processes that write to the folder add to counts which they map from files there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Call once, when the folder exists. */
void room_prepare(void);
/* In its place, under `seep attach`: maps the counts from these two, and closes them. */
void room_adopt(long size_file, long bound_file);
void room_leave(void);

/* Both count the bytes, and return 0 or why they may not be written: EDQUOT or a STOP_ code. The
 * first is for a new file's header. `descriptor` is open on the trace file. */
int room_for_file(size_t size);
int room_for(long descriptor, size_t size);

/* Whether others see this process's counts. */
bool room_is_shared(void);
/* Once an image has its file, so that a reader can tell if that goes missing. */
void room_count_image(void);
/* Whoever watches the folder waits on one of the counts. */
void room_wake_watchers(void);
