/* Finds silent work: CPU time in which an image makes next to no calls, as under an allocator or a
 * collector of its own. Its clock is that CPU time. */
#include "report/verdict/internal.h"

#include "report/verdict/phases.h"

/* Less than this is no loop: two buckets for each eighth, this long, and this busy. A process that
 * only wakes to poll is less busy. */
enum { LEAST_BUCKETS = 16 };
#define LEAST_SECONDS 0.1
#define LEAST_CPU_SHARE 0.005
/* Stray moments have at most this share of the CPU time. */
#define STRAY_SHARE 0.1
/* However little CPU time it took, this much more resident memory is work. */
enum { LEAST_RISE = 1 << 20 };

static double silent_cpu(const Work *work, int bucket) {
    Span one = {bucket - 1, bucket};
    double cpu = work_cpu(work, one);
    return work_calls(work, one) < cpu * SILENT_CALLS_PER_CPU_SECOND && !runs_new_code(work, one)
               ? cpu
               : 0;
}

bool is_mostly_silent(const Work *work, Span span) {
    double silent = 0;
    for (int bucket = span.start + 1; bucket <= span.end; bucket++)
        silent += silent_cpu(work, bucket);
    return silent > work_cpu(work, span) / 2;
}

static double charged_at(const Work *work, int bucket) {
    return history_resident_at(work->history, work->buckets[bucket].end).charged;
}

/* The span in which silent CPU time most outweighs the rest. */
static Span most_silent(const Work *work, Span within) {
    Span run = {within.start, within.start}, best = {0};
    for (double sum = 0, most = 0; run.end < within.end;) {
        run.end++;
        sum += 2 * silent_cpu(work, run.end) - work_cpu(work, (Span){run.end - 1, run.end});
        if (sum <= 0) run.start = run.end, sum = 0;
        if (sum > most) best = run, most = sum;
    }
    return best;
}

/* Without the stray moments, such as a shutdown, that come long after the rest. */
static Span while_busy(const Work *work, Span span) {
    Span busy = span;
    for (Span head = span, tail = {span.end, span.end};
         work_cpu(work, tail) <= STRAY_SHARE * work_cpu(work, span) && head.end > head.start;
         tail.start = --head.end)
        if (work_cpu(work, tail) * work_seconds(work, head) * IDLER_BY <
                work_cpu(work, head) * work_seconds(work, tail) &&
            silent_cpu(work, head.end) > 0 && silent_cpu(work, head.end + 1) <= 0)
            busy = head;
    return busy;
}

Span silent_work(const Work *work, Span within) {
    Span span = while_busy(work, most_silent(work, within));
    int buckets = 0;
    for (int bucket = span.start + 1; bucket <= span.end; bucket++)
        buckets += silent_cpu(work, bucket) > 0;
    double seconds = work_seconds(work, span);
    bool is_busy = work_cpu(work, span) >= LEAST_CPU_SHARE * seconds ||
                   charged_at(work, span.end) - charged_at(work, span.start) >= LEAST_RISE;
    return buckets >= LEAST_BUCKETS && seconds >= LEAST_SECONDS && is_busy ? span : (Span){0};
}

Phase silent_phase(const Work *work, Span span) {
    Phase phase = work_phase(work, PHASE_MAIN, span, NULL);
    phase.cpu = work_cpu(work, span);
    return phase;
}
