/* Phases are cut, and curves are drawn, by calls. A compiler or a collector can make more of those
 * in a moment than the program does in all its work. So an image without marks is looked at once
 * more, whole, with time for its clock: what rises through the rest of its life was not start-up.
 */
#include "report/verdict/internal.h"

#include "report/verdict/judge.h"
#include "report/verdict/phases.h"

Phase life_by_time(const Work *work, const Workload *workload) {
    if (workload->by_marks || workload->skip_reason ||
        work_seconds(work, settled_end(work, work->whole)) < work_seconds(work, work->whole) / 2)
        return (Phase){0};
    return work_timed_phase(work, work->whole);
}

/* Calls are a fair clock unless most of them come in bursts, which take a minor part of the time
 * that they would at the mean pace. */
static bool is_mostly_bursts(const Work *work, Span span) {
    double pace = work_calls(work, span) / work_busy(work, span), in_bursts = 0;
    for (Span one = {span.start, span.start + 1}; one.end <= span.end; one.start = one.end++)
        if (MINOR_SHARE * work_calls(work, one) > pace * work_busy(work, one))
            in_bursts += work_calls(work, one);
    return in_bursts > work_calls(work, span) / 2;
}

/* A cache's hits may take next to no time. They still make calls that its misses made too. */
static bool is_outlasted_by_its_work(const Work *work, Span rise) {
    g_autofree double *calls = work_regular_calls(work, rise);
    return calls[work->whole.end] - calls[rise.end] >=
           STOPPED_SHARE * (calls[work->whole.end] - calls[rise.start]);
}

Span rise_by_time(const Work *work, const SiteNames *names, const Axis *life,
                  const Account *account) {
    Span rise = climb_of(account, life->span).span;
    if (life->cell_of[rise.end] < (1 - MINOR_SHARE) * life->last) return (Span){0};
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, (void *)account);
    Curve curve;
    curve_of(&curve, life, alone);
    Judgement judgement = judge(life, &curve);
    if (judgement.verdict != VERDICT_GROWING) return (Span){0};
    int first = growth_start(life, judged_line(&curve, &judgement));
    while (life->cell_of[rise.start + 1] <= first) rise.start++;
    bool counts = is_mostly_bursts(work, (Span){rise.start, work->whole.end}) &&
                  !is_outlasted_by_its_work(work, rise) &&
                  !stack_has(names->stack(names->context, account), IS_IMPORT);
    return counts ? rise : (Span){0};
}
