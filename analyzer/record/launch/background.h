/* Runs the watcher, or the compactor, in a process of its own, so that nothing which befalls it can
 * cost the command's status. */
#pragma once

#include "record/watcher/watcher.h"

typedef struct {
    int pid, link; /* `pid` is 0 if it could not be started */
} Background;

Background background_start_watcher(const char *folder, WatchPurpose purpose);
/* With `stays`, it outlives seep for as long as a bounded trace has processes, such as a daemon. */
Background background_start_compactor(const char *folder, bool stays);
/* Waits for what it is doing. */
void background_stop(Background *background);
