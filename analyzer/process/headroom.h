/* How much more memory a process can get before the OOM killer comes, on its machine and in each of
 * its cgroups. Pages of files count as free, as the kernel can drop them. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t free;
    uint64_t limit; /* of the machine, or of the cgroup that has least free */
} Headroom;

/* `cgroups` is the text of the process's /proc/PID/cgroup. */
Headroom headroom_in(const char *cgroups);
