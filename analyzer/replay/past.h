/* Answers a report's questions about the part of a run that is compacted into a checkpoint. Only
 * the ends of its buckets are left, so each moment is answered with the nearest of those. */
#pragma once

#include "replay/replay.h"

/* Call these on a new replay, in this order. They do nothing if it has no checkpoint. */

/* Draws the chart's points up to the checkpoint. */
void past_chart(Replay *replay);
/* Keeps the History's moment if that has passed, and moves `moment_time` to the time that it used.
 */
void past_moment(Replay *replay);
/* Leaves only the buckets between the two times, and moves each to the time that it used. */
void past_select(Replay *replay, double *from, double *to);
