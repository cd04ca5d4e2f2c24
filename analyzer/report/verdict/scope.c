#include "report/verdict/scope.h"

#include "report/verdict/internal.h"
#include "report/verdict/unmarked.h"

#include <math.h>

/* The loops must have this share of the calls, or of the time, from the first of them on. */
#define LEAST_COVER (1.0 / 3)
/* Where there is no loop, less time than this tells nothing. */
#define LEAST_SECONDS 0.1
/* An image that makes no call for this share of its life sat still. */
#define STILL_SHARE (2.0 / 3)
/* Too few marks are a loop that was too short in a run under this long, and else its stages. */
#define STAGED_SECONDS 2

static Phase phase_of(const Work *work, PhaseKind kind, Span span, const char *label) {
    return (Phase){kind,
                   work->buckets[span.start].end,
                   work->buckets[span.end].end,
                   work_calls(work, span),
                   label ? work_marks(work, span) + 1 : 0,
                   label};
}

static GArray *phases_of(const Work *work, const GArray *loops) {
    GArray *phases = ARRAY_OF(Phase);
    PhaseKind between = PHASE_START_UP;
    Span gap = {0, 0};
    for (guint i = 0; i <= loops->len; i++) {
        const Loop *loop = i < loops->len ? &AT(Loop, loops, i) : NULL;
        gap.end = loop ? loop->span.start : work->whole.end;
        Phase found[] = {phase_of(work, between, gap, NULL), {0}};
        if (gap.end > gap.start) g_array_append_val(phases, found[0]);
        if (!loop) break;
        if (loop->kind != LOOP_LOADING) between = PHASE_NO_LOOP;
        found[1] = phase_of(work, loop->kind == LOOP_LOADING ? PHASE_LOADING : PHASE_JUDGED,
                            loop->span, loop->label);
        if (loop->kind == LOOP_SILENT) found[1].cpu = work_cpu(work, loop->span);
        g_array_append_val(phases, found[1]);
        gap.start = loop->span.end;
    }
    return phases;
}

/* From the first mark to the last; empty without two. */
static Span marked_span(const Work *work) {
    Span span = work->whole;
    while (span.end > 0 && !work->buckets[span.end].label) span.end--;
    while (span.start < span.end && !work->buckets[span.start].label) span.start++;
    return span;
}

/* Sets the workload's figures from the loops that are left to judge. Returns their seconds. */
static double sum_loops(Scope *scope, const Work *work) {
    Workload *workload = &scope->workload;
    const GArray *loops = scope->loops;
    scope->span = (Span){AT(Loop, loops, 0).span.start, AT(Loop, loops, loops->len - 1).span.end};
    workload->loops = phase_of(work, PHASE_JUDGED, scope->span, NULL);
    workload->loops.calls = 0;
    double seconds = 0;
    FOR_EACH_VALUE (Loop, loop, loops) {
        Phase phase = phase_of(work, PHASE_JUDGED, loop->span, loop->label);
        workload->by_marks |= loop->label != NULL;
        workload->loops.calls += phase.calls;
        workload->loops.iterations += phase.iterations;
        workload->last_loop_start = phase.start;
        seconds += phase.end - phase.start;
    }
    return seconds;
}

static SkipReason skip_reason_for(Scope *scope, const Work *work) {
    Workload *workload = &scope->workload;
    Span marked = marked_span(work);
    if (marked.end > marked.start && work_marks(work, marked) + 1 < LEAST_MARKS &&
        work_seconds(work, work->whole) < STAGED_SECONDS)
        return SKIP_TOO_SHORT;
    if (workload->calls < LEAST_CALLS && !scope->loops->len)
        workload->needs = LEAST_CALLS / workload->calls;
    if (!scope->loops->len) return workload->needs > 0 ? SKIP_TOO_SHORT : SKIP_START_UP;
    double seconds = sum_loops(scope, work);
    Span rest = {scope->span.start, work->whole.end};
    bool covers = workload->loops.calls >= LEAST_COVER * work_calls(work, rest) ||
                  seconds >= LEAST_COVER * work_seconds(work, rest);
    return workload->by_marks || covers ? SKIP_NONE : SKIP_START_UP;
}

static bool sat_still(const Work *work) {
    double least = fmax(LEAST_SECONDS, STILL_SHARE * work_seconds(work, work->whole));
    for (Span still = {0, 1}; still.end <= work->whole.end; still.end++) {
        if (work_calls(work, still) > 0) still.start = still.end;
        if (work_seconds(work, still) >= least) return true;
    }
    return false;
}

/* The longest span in which no new code runs, if that is much of the run; else all of the run. A
 * brief loop has few calls beside an interpreter's start-up. */
static Span after_start_up(const Work *work) {
    Span longest = {0, 0};
    for (Span span = {0, 1}; span.end <= work->whole.end; span.end++) {
        if (runs_new_code(work, span.end)) span.start = span.end;
        if (work_seconds(work, span) > work_seconds(work, longest)) longest = span;
    }
    return work_seconds(work, longest) >= LEAST_COVER * work_seconds(work, work->whole) &&
                   work_calls(work, longest) >= LEAST_CALLS
               ? longest
               : work->whole;
}

static void judge_only(Scope *scope, const Work *work, Loop loop) {
    g_array_set_size(scope->loops, 0);
    g_array_append_val(scope->loops, loop);
    g_array_unref(scope->phases);
    scope->phases = phases_of(work, scope->loops);
    scope->span = loop.span;
}

/* Marks are the clock wherever there are any, and what comes before the first is start-up. */
static Span silent_beside(const Work *work, const GArray *loops) {
    Span within = work->whole;
    FOR_EACH_VALUE (Loop, loop, loops)
        if (loop->label) within.start = loop->span.end;
    Span silent = silent_work(work, within);
    return silent.end && precedes_the_program(work, silent)
               ? silent_work(work, (Span){silent.end, within.end})
               : silent;
}

static bool is_all_there_is(const Work *work, Span silent) {
    Span marked = marked_span(work);
    return silent.end && marked.end == marked.start &&
           work_seconds(work, silent) >=
               LEAST_COVER * work_seconds(work, (Span){silent.start, work->whole.end}) &&
           (work_cpu(work, silent) >= LEAST_COVER * work_cpu(work, work->whole) ||
            work_seconds(work, silent) >= LEAST_COVER * work_seconds(work, work->whole));
}

Scope scope_of(const Work *work, const SiteNames *names, bool is_chosen) {
    Phase all = phase_of(work, PHASE_JUDGED, work->whole, NULL);
    Scope scope = {.workload = {.start = all.start, .end = all.end, .calls = all.calls}};
    scope.loops = loops_of(work, names, &scope.workload.needs);
    scope.phases = phases_of(work, scope.loops);
    while (scope.loops->len && AT(Loop, scope.loops, 0).kind == LOOP_LOADING)
        g_array_remove_index(scope.loops, 0);
    Workload *workload = &scope.workload;
    workload->skip_reason = skip_reason_for(&scope, work);
    Span silent = silent_beside(work, scope.loops);
    if (workload->skip_reason && is_all_there_is(work, silent)) {
        judge_only(&scope, work, (Loop){silent, .kind = LOOP_SILENT});
        sum_loops(&scope, work);
        workload->skip_reason = SKIP_NONE;
    } else if (!workload->skip_reason) {
        scope.silent = silent;
    }
    if (workload->skip_reason && is_chosen && workload->calls >= LEAST_CALLS &&
        all.end - all.start >= LEAST_SECONDS) {
        judge_only(&scope, work, (Loop){work->whole});
        workload->skip_reason = skip_reason_for(&scope, work);
    }
    if (!workload->skip_reason) return scope;

    Span marked = marked_span(work);
    bool has_marks = marked.end > marked.start;
    workload->sat_still = !has_marks && !scope.loops->len && sat_still(work);
    judge_only(&scope, work,
               (Loop){has_marks          ? marked
                      : scope.loops->len ? scope.span
                                         : after_start_up(work),
                      has_marks ? work->buckets[marked.end].label : NULL, LOOP_TOO_SHORT});
    g_array_set_size(scope.phases, 0);
    return scope;
}
