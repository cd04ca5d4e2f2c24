/* Splits resident memory into what seep can account for, and explains it where it is high. */
#include "report/model/internal.h"

#include "base/format.h"

#include <math.h>

enum { BLOCK_OVERHEAD = 16, WORTH_SAYING = 32 << 20 };

/* The kernel says only how much is resident, not which blocks. So each part takes what it could
 * hold, in order, from what is left. */
static Resident resident_split(const ResidentPoint *point) {
    Resident split = {.total = point->total, .files = fmin(point->files, point->total)};
    double left = split.total - split.files;
    left -= split.heap_live = fmin(point->heap, left);
    /* An allocator that has mapped far more than is resident says little about what it keeps. */
    if (point->allocator_mapped > 1.25 * (split.total - split.files))
        left -= split.mappings = fmin(point->mappings, left);
    double overhead = fmin(point->heap_blocks * BLOCK_OVERHEAD, left);
    left -= split.allocator_free =
        round(fmax(0, fmin(point->allocator_mapped - point->heap, left) - overhead));
    double more_mappings = fmin(point->mappings - split.mappings, left);
    split.mappings += more_mappings;
    split.other = left - more_mappings;
    return split;
}

/* Which of it is free is not known. */
static double inherited_heap(const History *history) {
    FOR_EACH_VALUE (ResidentPoint, point, history->resident)
        if (history->has_older_heap && point->allocator_mapped > 0)
            return fmax(point->allocator_mapped - point->heap, 0);
    return 0;
}

Resident resident_at(const History *history, double time) {
    ResidentPoint point = history_resident_at(history, time);
    point.allocator_mapped -= inherited_heap(history);
    double lazy = fmin(history_pages_at(history, point.time).lazy,
                       point.total - fmin(point.files, point.total));
    point.total -= lazy,
        point.allocator_mapped -= fmin(lazy, fmax(point.allocator_mapped - point.heap, 0));
    Resident split = resident_split(&point);
    split.lazy = lazy, split.total += lazy;
    return split;
}

static const char *explain(const Resident *before, const Resident *now, double explained) {
    double rise = now->total - now->lazy - (before->total - before->lazy) - explained;
    bool rising = rise > fmax(WORTH_SAYING / 2.0, now->total / 10);
    if (now->allocator_free > fmax(WORTH_SAYING, now->total / 5) ||
        (rising && now->allocator_free - before->allocator_free > rise / 2))
        return text(
            "%s of the %s resident is free, but kept by the allocator: retention, not a leak. "
            "Try malloc_trim(0), MALLOC_ARENA_MAX=2, or another allocator (--allocator jemalloc).",
            format_bytes(now->allocator_free), format_bytes(now->total));
    if (!rising) return NULL;
    if (now->files - before->files > rise / 2)
        return text("Resident memory rose by %s in mapped files or shared memory. Look for files "
                    "that are mapped and never unmapped.",
                    format_bytes(rise));
    if (now->other - before->other > rise / 2)
        return text("Resident memory rose by %s outside what seep records: thread stacks, static "
                    "data, or raw system calls. "
                    "Count the threads, and compare /proc/PID/smaps over time.",
                    format_bytes(rise));
    return text("Resident memory rose by %s with no steady growth behind it: a step, or blocks "
                "that are touched only now. "
                "Compare --at 50%% with --at end.",
                format_bytes(rise));
}

static double live_bytes(const GPtrArray *findings) {
    double bytes = 0;
    FOR_EACH (Finding, finding, findings)
        bytes += finding->growth.live * (finding->handles ? finding->bytes_each : 1);
    return bytes;
}

void find_retention(Report *report, const GPtrArray *all_recorded) {
    report->retention = NULL;
    if (report_gap(report)) return; /* what is missing may be the leak */
    FOR_EACH (Recorded, recorded, all_recorded) {
        const Process *process = recorded->process;
        const Verdicts *verdicts = &recorded->verdicts;
        double growing = live_bytes(verdicts->findings) + live_bytes(verdicts->suppressed);
        /* Growth that is small beside the process does not explain its size. */
        if (!process->judged || growing > process->settled.total / 20 ||
            (report->retention && process->settled.total < report->retaining->settled.total))
            continue;
        Resident midway = resident_at(
            recorded->history, (process->workload.loops.start + process->workload.loops.end) / 2);
        const char *said = explain(&midway, &process->settled, growing / 2);
        if (said) report->retention = g_intern_string(said), report->retaining = process;
    }
}
