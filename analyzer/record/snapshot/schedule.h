/* When a process's next snapshot is due. There are few, the last is never far from the end, and the
 * first comes before an early kill. */
#pragma once

#include "record/snapshot/trend.h"

typedef struct {
    int pid, header_file;
    bool only_if_rising;
    double born, next_time, rested_until; /* on the clock of seconds_now */
    uint64_t most_resident, last_size;
    int64_t last_gpu_blocks;
    bool runs_python;
    Trend trend; /* decides in place of these where Python runs */
    int taken;
} Schedule;

Schedule schedule_for(int pid, int header_file, double age, bool only_if_rising);

/* `has_worked` says that it has made calls since its last snapshot. */
bool schedule_is_due(Schedule *schedule, bool has_worked);
/* The seconds since Python's start-up; for another program, its age. */
double schedule_time_at_work(const Schedule *schedule);
/* Whether Python should pause as it shuts down, and once it has, whether a snapshot is due. */
bool schedule_wants_last_pause(const Schedule *schedule);
bool schedule_is_due_at_end(const Schedule *schedule);
void schedule_taken(Schedule *schedule, double pause);
