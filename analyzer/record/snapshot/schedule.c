#include "record/snapshot/schedule.h"

#include "base/format.h"
#include "kernel_memory.h"

#include <math.h>
#include <unistd.h>

/* A snapshot is due when the process's age, or its resident memory, has grown by a factor. */
#define FIRST_AGE 0.1
#define AGE_GROWTH 1.6
#define MEMORY_GROWTH 1.3
#define LEAST_REST 2.0 /* times the last pause */
/* Python's pauses are long, so it rests longer. It does not rest before its first few snapshots, as
 * one may have come too early to show what gains. */
#define LEAST_PYTHON_REST 4.0
enum { UNRESTED = 2 };
/* For one that nobody asked for, memory must have risen by the first size since the
 * last look; and to bring it forward, by the second. */
#define UNASKED_FIRST_AGE 0.2
enum { LEAST_RISE = 32 << 10, LEAST_JUMP = 32 << 20 };
enum { LEAST_GPU_RISE = 8 }; /* blocks, which do as well as the first */
/* Python's imports take much, so during them a jump must be larger. */
enum { LEAST_JUMP_IN_START_UP = 1 << 30 };

typedef struct {
    uint64_t resident, size; /* `size` rises with untouched blocks and a GPU's memory too */
    TraceActivity activity;
} Level;

static Level level_of(const Schedule *schedule) {
    g_autofree char *status = NULL;
    Level level = {0};
    if (!g_file_get_contents(text("/proc/%d/status", schedule->pid), &status, NULL, NULL) ||
        pread(schedule->header_file, &level.activity, sizeof level.activity,
              offsetof(TraceHeader, activity)) < 0)
        return level;
    level.resident = kernel_bytes(status, "\nRssAnon:");
    level.size = level.resident + kernel_bytes(status, "\nVmSize:");
    return level;
}

static Amounts amounts_of(Level level) {
    return (Amounts){{[GAUGE_SIZE] = (int64_t)level.size,
                      [GAUGE_RESIDENT] = (int64_t)level.resident,
                      [GAUGE_OBJECTS] = level.activity.objects,
                      [GAUGE_GPU_BLOCKS] = level.activity.gpu_blocks}};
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
    schedule->last_size = level.size, schedule->last_gpu_blocks = level.activity.gpu_blocks;
}

static bool python_is_due(Schedule *schedule, Level level, bool has_jumped) {
    bool was_starting = trend_is_starting(&schedule->trend),
         rises = trend_rises(&schedule->trend, seconds_now() - schedule->born, level.activity,
                             amounts_of(level));
    if (was_starting && !trend_is_starting(&schedule->trend))
        schedule->most_resident = MAX(schedule->most_resident, level.resident);
    uint64_t least_jump = was_starting ? LEAST_JUMP_IN_START_UP : LEAST_JUMP;
    if (seconds_now() < schedule->rested_until) return rises && schedule->taken < UNRESTED;
    return rises || (has_jumped && level.resident >= schedule->most_resident + least_jump);
}

bool schedule_is_due(Schedule *schedule, bool has_worked) {
    if (seconds_now() < schedule->rested_until && !schedule->runs_python) return false;
    Level level = level_of(schedule);
    if (!schedule->last_size) schedule->last_size = level.size;
    bool is_late = seconds_now() > schedule->next_time,
         has_jumped = (double)level.resident > MEMORY_GROWTH * (double)schedule->most_resident;
    if (!schedule->only_if_rising) return has_jumped || (is_late && has_worked);
    if ((schedule->runs_python = level.activity.functions))
        return python_is_due(schedule, level, has_jumped);
    bool has_risen = level.size >= schedule->last_size + LEAST_RISE ||
                     level.activity.gpu_blocks >= schedule->last_gpu_blocks + LEAST_GPU_RISE;
    if (is_late && !has_risen) move_on(schedule, level);
    return has_risen &&
           (is_late || (has_jumped && level.resident >= schedule->most_resident + LEAST_JUMP));
}

double schedule_time_at_work(const Schedule *schedule) {
    return seconds_now() - schedule->born - schedule->trend.new_code_age;
}

bool schedule_wants_last_pause(const Schedule *schedule) {
    return schedule->runs_python &&
           trend_may_end_unseen(&schedule->trend, seconds_now() - schedule->born);
}

bool schedule_is_due_at_end(const Schedule *schedule) {
    return trend_ended_unseen(&schedule->trend, amounts_of(level_of(schedule)));
}

void schedule_taken(Schedule *schedule, double pause) {
    Level level = level_of(schedule);
    move_on(schedule, level);
    schedule->taken++;
    trend_note_snapshot(&schedule->trend, seconds_now() - schedule->born, pause);
    schedule->most_resident = MAX(schedule->most_resident, level.resident);
    schedule->rested_until =
        seconds_now() +
        (trend_is_starting(&schedule->trend) ? LEAST_REST : LEAST_PYTHON_REST) * pause;
}
