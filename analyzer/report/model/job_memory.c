/* Sums the resident memory of a job's processes as the OOM killer sees it: a page that several of
 * them share counts once. */
#include "report/model/internal.h"

#include "base/format.h"

#include <math.h>

/* The sums at one chart time. */
typedef struct {
    double parts[JOB_PARTS];
    double most_files;    /* of one process, for those whose share of theirs is not known */
    double most_orphaned; /* that a worker still shares with others, though its parent has gone */
} Sum;

static double chart_time(const Report *report, int point) {
    return report->duration * (point + 1) / CHART_POINTS;
}

/* A fork that was never looked at is taken to share all that it began with. */
static void add_process(Sum *sum, const Recorded *recorded, const ResidentPoint *point, double time,
                        bool has_parent) {
    const History *history = recorded->history;
    PagePoint pages = history_pages_at(history, time);
    double shared = point->shared_resident, own = point->charged - shared,
           inherited = !history->has_older_heap || history->was_attached ? 0
                       : history->pages->len                             ? pages.inherited
                                             : history_resident_at(history, 0).charged;
    own = fmax(own - inherited, 0);
    double copied = fmin(pages.copied, own),
           free = fmin(history_fragments(history, point), own - copied);
    sum->parts[JOB_PRIVATE] += own - copied - free;
    sum->parts[JOB_COPIED] += copied, sum->parts[JOB_FREE] += free;
    sum->parts[JOB_FILES] += pages.proportional;
    sum->most_files = fmax(sum->most_files, point->files);
    if (!has_parent) sum->most_orphaned = fmax(sum->most_orphaned, inherited);
}

static void add_life(Sum *sums, const Report *report, const Recorded *recorded,
                     const Process *parent) {
    const Process *process = recorded->process;
    const GArray *points = recorded->history->resident;
    const ResidentPoint *last = NULL;
    guint next = 0;
    for (int i = 0; i < CHART_POINTS; i++) {
        double time = chart_time(report, i);
        if (time < process->start || (time > process->end && !process->running)) continue;
        for (; next < points->len && AT(ResidentPoint, points, next).time <= time; next++)
            if (AT(ResidentPoint, points, next).total > 0) last = &AT(ResidentPoint, points, next);
        if (last)
            add_process(&sums[i], recorded, last, time,
                        parent && (time <= parent->end || parent->running));
    }
}

void sum_job_memory(Report *report, const GPtrArray *all_recorded) {
    g_autofree Sum *sums = g_new0(Sum, CHART_POINTS);
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    JobMemory *job = &report->job;
    *job = (JobMemory){0};
    FOR_EACH (Recorded, recorded, all_recorded) {
        Process *process = recorded->process;
        job->peak = fmax(job->peak, process->resident_peak);
        /* Each machine has an OOM killer of its own. */
        if (!report->main || process->name.host != report->main->name.host) continue;
        add_life(sums, report, recorded,
                 g_hash_table_lookup(by_pid, GINT_TO_POINTER(process->parent_pid)));
        g_hash_table_insert(by_pid, GINT_TO_POINTER(process->name.pid), process);
    }
    for (int i = 0; i < CHART_POINTS; i++) {
        sums[i].parts[JOB_PRIVATE] += sums[i].most_orphaned;
        sums[i].parts[JOB_FILES] = fmax(sums[i].parts[JOB_FILES], sums[i].most_files);
        for (JobPart part = 0; part < JOB_PARTS; part++)
            job->totals[i] += job->levels[part][i] = sums[i].parts[part];
        if (job->totals[i] > job->totals[job->peak_point]) job->peak_point = i;
    }
    job->peak = fmax(job->peak, job->totals[job->peak_point]);
}
