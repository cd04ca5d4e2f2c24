#include "snapshot/schedule.h"

#include "base/format.h"
#include "kernel_memory.h"

#include <math.h>
#include <unistd.h>

/* A snapshot is due when the process's age, or its resident memory, has grown by a factor. */
#define FIRST_AGE 0.1
#define AGE_GROWTH 1.6
#define MEMORY_GROWTH 1.3
#define LEAST_REST 2.0 /* times the last pause */
/* Python's pauses are long, so it rests longer. It does not rest after its first snapshot, which
 * may have come too early to show what gains. */
#define LEAST_PYTHON_REST 4.0
/* For one that nobody asked for, memory must have risen by the first size since the
 * last look; and to bring it forward, by the second. */
#define UNASKED_FIRST_AGE 0.2
enum { LEAST_RISE = 32 << 10, LEAST_JUMP = 32 << 20 };
/* Python's imports take much, so during them a jump must be larger. */
enum { LEAST_JUMP_IN_START_UP = 256 << 20 };

typedef struct {
    uint64_t resident, size; /* `size` rises with untouched blocks and a GPU's memory too */
} Level;

static Level level_of(int pid) {
    g_autofree char *status = NULL;
    if (!g_file_get_contents(text("/proc/%d/status", pid), &status, NULL, NULL)) return (Level){0};
    uint64_t resident = kernel_bytes(status, "\nRssAnon:");
    return (Level){resident, resident + kernel_bytes(status, "\nVmSize:")};
}

Schedule schedule_for(int pid, int header_file, double age, bool only_if_rising) {
    double born = seconds_now() - age;
    return (Schedule){pid,
                      header_file,
                      only_if_rising,
                      born,
                      born + (only_if_rising ? UNASKED_FIRST_AGE : FIRST_AGE),
                      born + FIRST_AGE};
}

static void move_on(Schedule *schedule, Level level) {
    schedule->next_time = schedule->born + (seconds_now() - schedule->born) * AGE_GROWTH;
    schedule->last_size = level.size;
}

static bool python_is_due(Schedule *schedule, TraceActivity activity, Level level,
                          bool has_jumped) {
    bool was_starting = trend_is_starting(&schedule->trend),
         rises = trend_rises(&schedule->trend, seconds_now() - schedule->born, activity,
                             (int64_t)level.size);
    if (was_starting && !trend_is_starting(&schedule->trend))
        schedule->most_resident = MAX(schedule->most_resident, level.resident);
    uint64_t least_jump = was_starting ? LEAST_JUMP_IN_START_UP : LEAST_JUMP;
    if (seconds_now() < schedule->rested_until) return rises && schedule->taken == 1;
    return rises || (has_jumped && level.resident >= schedule->most_resident + least_jump);
}

bool schedule_is_due(Schedule *schedule, bool has_worked) {
    bool is_resting = seconds_now() < schedule->rested_until;
    if (is_resting && trend_is_starting(&schedule->trend)) return false;
    Level level = level_of(schedule->pid);
    if (!schedule->last_size) schedule->last_size = level.size;
    bool is_late = seconds_now() > schedule->next_time,
         has_jumped = (double)level.resident > MEMORY_GROWTH * (double)schedule->most_resident;
    if (!schedule->only_if_rising) return has_jumped || (is_late && has_worked);
    TraceActivity activity;
    if (pread(schedule->header_file, &activity, sizeof activity, offsetof(TraceHeader, activity)) >
            0 &&
        activity.functions)
        return python_is_due(schedule, activity, level, has_jumped);
    bool has_risen = level.size >= schedule->last_size + LEAST_RISE;
    if (is_late && !has_risen) move_on(schedule, level);
    return has_risen &&
           (is_late || (has_jumped && level.resident >= schedule->most_resident + LEAST_JUMP));
}

void schedule_taken(Schedule *schedule, double pause) {
    Level level = level_of(schedule->pid);
    move_on(schedule, level);
    schedule->taken++;
    trend_note_snapshot(&schedule->trend, seconds_now() - schedule->born, pause);
    schedule->most_resident = MAX(schedule->most_resident, level.resident);
    schedule->rested_until =
        seconds_now() +
        (trend_is_starting(&schedule->trend) ? LEAST_REST : LEAST_PYTHON_REST) * pause;
}
