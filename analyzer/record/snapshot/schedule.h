/* Answers one process's wishes for snapshots (snapshot_protocol.h). The shim says when one would
 * tell something; this says whether it can be afforded, and how it is taken. */
#pragma once

#include "record/snapshot/queue.h"

typedef struct Schedule Schedule;

/* `file` is open on the image, and both outlive the schedule. Reading takes at most `share` of the
 * process's time. Returns NULL if the file cannot be mapped. */
Schedule *schedule_new(const Image *image, int file, Queue *queue, double share);
void schedule_free(Schedule *schedule);

/* Returns the seconds until it should be called again, if the shim does not call before. */
double schedule_poll(Schedule *schedule, bool is_running);
/* Whether nothing is under way. */
bool schedule_is_idle(const Schedule *schedule);
/* The watcher is about to end. A process that `seep attach` lets go gets a last snapshot. */
void schedule_finish(Schedule *schedule);

/* Makes a wish that the shim cannot: for a snapshot of the pages that the process has copied. The
 * array must stay for as long as the schedule does. */
void schedule_ask_for_copies(Schedule *schedule, const GArray *copied);
