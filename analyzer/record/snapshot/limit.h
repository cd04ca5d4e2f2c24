/* Watches how near a process is to the limit of its machine or its cgroup. The OOM killer gives no
 * warning, so the last snapshot must be taken while there is still room for it. */
#pragma once

#include "base/base.h"

/* Start with all 0. Times are on the clock of seconds_now. */
typedef struct {
    double next_look, looked_at;
    uint64_t near_limit; /* 0 unless it was near one at the last look */
    uint64_t free;       /* at the last look */
    uint64_t resident;   /* of the process, when it last needed a snapshot */
} LimitWatch;

typedef struct {
    bool needs_snapshot;
    bool is_racing; /* at this rate, the limit comes before a reading would end */
} LimitNews;

/* `cgroups` is as for headroom_in. */
LimitNews limit_look(LimitWatch *watch, int pid, const char *cgroups);
