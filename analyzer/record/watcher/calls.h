/* A shim calls for its watcher through a futex in the folder's counts (TraceCounts). This turns
 * that into a descriptor, which can be waited for beside others. */
#pragma once

/* Returns an eventfd that is readable after each call, or -1. It stays until the process ends. */
int calls_open(const char *folder);
