#include "model/resident.h"

#include "base/format.h"

#include <math.h>

enum { BLOCK_OVERHEAD = 16, WORTH_SAYING = 32 << 20 };

/* The kernel says only how much is resident, not which blocks. So each part takes what it could
 * hold, in order, from what is left. */
Resident resident_split(const ResidentPoint *point) {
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

Resident resident_at(const Replay *replay, double time) {
    const ResidentPoint *found = NULL;
    FOR_EACH_VALUE (ResidentPoint, point, replay->resident)
        if (point->total > 0 && (!found || point->time <= time)) found = point;
    return found ? resident_split(found) : (Resident){0};
}

static const char *explain(const Process *process, double explained) {
    const Resident *now = &process->settled, *before = &process->midway;
    double rise = now->total - before->total - explained;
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

const char *report_retention(const Report *report, const Process **which) {
    if (report_gap(report)) return NULL; /* what is missing may be the leak */
    const char *sentence = NULL;
    FOR_EACH (Process, process, report->processes) {
        double growing = 0;
        FOR_EACH (Finding, finding, process->findings)
            growing += finding->handles ? 0 : finding->growth.live;
        /* Growth that is small beside the process does not explain its size. */
        if (!process->judged || growing > process->settled.total / 20 ||
            (sentence && process->settled.total < (*which)->settled.total))
            continue;
        const char *said = explain(process, growing / 2);
        if (said) sentence = g_intern_string(said), *which = process;
    }
    return sentence;
}
