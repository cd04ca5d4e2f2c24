/* Runs the watcher in a process of its own, so that nothing which befalls it can cost the command's
 * status. It is also the first that the OOM killer takes. */
#pragma once

#include <stdbool.h>

typedef struct {
    int pid, link; /* `pid` is 0 if it could not be started */
} Lookout;

/* With `is_asked`, the user wants holders, so processes will wait for their snapshots. */
Lookout lookout_start(const char *folder, bool is_asked);
/* Waits for what it is doing. */
void lookout_stop(Lookout *lookout);
