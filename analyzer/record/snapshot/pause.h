/* Pauses a process without stopping it: each thread waits at its next allocation
 * (shim/record/park.h). The others run on, but can change no more than pointers. `file` is open on
 * the image's file. */
#pragma once

#include "process/freeze.h"
#include "trace/image.h"

/* Returns NULL, or why the process may not be read and what to change. */
const char *pause_request(const Image *image, int file);
/* Whether a thread waits. */
bool pause_is_wanted(int file);
bool pause_has_begun(int file);
void pause_end(int file);

/* Returns FrozenThreads, without registers or thread pointers. `sp` is 0 for one that is running.
 */
GArray *pause_threads(int pid);

/* Why a process may not be paused, or NULL. */
const char *pause_refusal(int pid);
/* Says whether Python is to begin a pause by itself as it shuts down. */
bool pause_want_last(int file, uint32_t wanted);
