/* Holds threads still for a snapshot that nobody asked for. A stop from outside could cut a system
 * call short. So each thread waits by itself, at its next allocation, and no other is disturbed. */
#pragma once

#include "trace/file.h"

INLINE bool park_is_wanted(void) { return LOAD(file_header->wants_pause); }
void park(void);
/* Once, if the watcher has asked for it. */
void park_at_end(void);
