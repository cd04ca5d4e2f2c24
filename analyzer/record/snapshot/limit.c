#include "record/snapshot/limit.h"

#include "process/headroom.h"
#include "process/process.h"
#include "record/snapshot/snapshot.h"

#include <math.h>

/* A process is near once less than this share of the limit is free. It then needs a snapshot each
 * time that it has gained the second share. */
#define NEAR_SHARE 0.35
#define GAIN_SHARE 0.15
/* Looks are so far apart that a process which takes this many bytes a second is not missed; but at
 * least so many seconds. */
#define FASTEST_RATE 4e9
#define SHORTEST_REST 0.01
/* Near the limit, one that is not gaining is looked at this seldom. */
#define QUIET_REST 0.05
/* Seconds that a reading may take, beside those for its bytes. */
#define READING_SECONDS 1.0

LimitNews limit_look(LimitWatch *watch, int pid, const char *cgroups) {
    double now = seconds_now();
    if (now < watch->next_look) return (LimitNews){0};
    Headroom room = headroom_in(cgroups);
    double to_go = (double)room.free - NEAR_SHARE * (double)room.limit,
           rate = watch->looked_at
                      ? ((double)watch->free - (double)room.free) / (now - watch->looked_at)
                      : 0;
    watch->free = room.free, watch->looked_at = now;
    watch->next_look = now + fmax(to_go / FASTEST_RATE, rate > 0 ? SHORTEST_REST : QUIET_REST);
    if (to_go > 0 || !room.limit) return watch->near_limit = 0, (LimitNews){0};
    uint64_t resident = 1024 * (uint64_t)process_status(pid, "RssAnon");
    watch->resident = MIN(watch->resident, resident);
    if ((double)(resident - watch->resident) < GAIN_SHARE * (double)room.limit)
        return (LimitNews){0};
    watch->resident = resident, watch->near_limit = room.limit;
    double reading = READING_SECONDS + READING_SECONDS_PER_BYTE * (double)resident;
    return (LimitNews){true, rate * reading > (double)room.free};
}
