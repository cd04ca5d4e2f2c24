#include "report/verdict/roles.h"

#include "report/verdict/internal.h"
#include "report/verdict/phases.h"

#include <math.h>

/* With fewer calls a second than this, a loop is only a heartbeat. */
#define HEARTBEAT 50
/* What follows a loop in less than this share of its time is its shutdown, and no other work. */
#define SHUTDOWN_SHARE (1.0 / 16)
/* Where there is no loop, less time than this tells nothing. */
#define LEAST_SECONDS 0.1
/* Too few marks are a loop that was too short in a run under this long, and else its stages. */
#define STAGED_SECONDS 2

static bool is_minor_in_all(const Phase *phase, const Phase *other) {
    return is_minor_beside(phase_seconds(phase), phase_seconds(other)) &&
           is_minor_beside(phase->calls, other->calls) &&
           is_minor_beside(phase->bytes, other->bytes);
}

/* Marks are the better clock, as a stall does not move them. */
static double length_beside(const Phase *phase, const Phase *other) {
    return phase->label && other->label ? phase->iterations : phase_seconds(phase);
}

PhaseKind phase_kind_before(const Phase *phase, const Phase *later) {
    double length = length_beside(phase, later), later_length = length_beside(later, phase);
    if (later_length <= SHUTDOWN_SHARE * length || is_minor_in_all(later, phase) ||
        (!later->label && !later->cpu && later->calls < HEARTBEAT * phase_seconds(later)))
        return PHASE_MAIN;
    bool is_minor = is_minor_beside(length, later_length) ||
                    (is_minor_beside(phase->calls, later->calls) && length < later_length);
    return is_minor ? PHASE_LOADING : PHASE_PASSING;
}

/* Whether a frame of its busiest site has the flag. */
static bool is_mostly_in(const Work *work, const SiteNames *names, const Phase *phase,
                         unsigned flag) {
    g_autofree double *calls = work_by_account(work, span_inside(phase->span));
    const GArray *accounts = work->history->accounts;
    guint busiest = 0;
    for (guint i = 0; i < accounts->len; i++)
        if (calls[i] > calls[busiest]) busiest = i;
    return calls[busiest] > 0 &&
           stack_has(names->stack(names->context, &AT(Account, accounts, busiest)), flag);
}

/* A runtime with few calls meets new sites in many of them all its life, but ever more seldom. */
static bool is_starting(const Work *work, Span span) {
    return runs_new_code(work, span) &&
           work_new_sites(work, span) / work_seconds(work, span) >=
               MINOR_SHARE * work_new_sites(work, work->whole) / work_seconds(work, work->whole);
}

/* Of a phase without marks, whose later ones have their kinds. */
static PhaseKind kind_of(const Work *work, const SiteNames *names, const GArray *phases,
                         guint index) {
    const Phase *phase = &AT(Phase, phases, index);
    if (phase_is_judged(phase) && is_mostly_in(work, names, phase, IS_SHUTDOWN))
        return PHASE_NO_LOOP;
    PhaseKind kind = PHASE_MAIN;
    bool has_later = false;
    double new_code = 0; /* seconds of it that follow */
    Span first_half = {phase->span.start, work_bucket_at(work, phase->span, 0.5)};
    for (const Phase *later = phase + 1; later < &AT(Phase, phases, phases->len); later++) {
        if (later->kind == PHASE_NO_LOOP && runs_new_code(work, later->span) &&
            later->calls > phase->calls)
            new_code += phase_seconds(later);
        /* A heartbeat that ran beside it from early on is no other work. */
        if (phase_is_judged(later) && work_shared(work, later->span, first_half) < 1 - MINOR_SHARE)
            kind = MAX(kind, phase_kind_before(phase, later)), has_later = true;
        has_later |= phase_is_judged(later) && !phase_is_judged(phase);
    }
    if (!phase_is_judged(phase))
        return has_later && (kind == PHASE_LOADING || is_starting(work, phase->span) ||
                             is_mostly_in(work, names, phase, IS_IMPORT))
                   ? PHASE_START_UP
                   : PHASE_NO_LOOP;
    if (has_later && kind != PHASE_LOADING &&
        ((!phase->is_timed && is_starting(work, second_half(work, phase->span))) ||
         is_mostly_in(work, names, phase, IS_IMPORT)))
        return PHASE_START_UP;
    return kind == PHASE_MAIN && is_minor_beside(phase_seconds(phase), new_code) ? PHASE_NO_LOOP
                                                                                 : kind;
}

/* Small loops in a row, such as the tests of a suite, are the passes of a larger one. */
static void join_minor(const Work *work, GArray *phases) {
    Phase all = {0};
    FOR_EACH_VALUE (Phase, phase, phases)
        if (phase_is_judged(phase))
            all.end += phase_seconds(phase), all.calls += phase->calls, all.bytes += phase->bytes;
    for (guint first = 0; first < phases->len; first++) {
        guint last = first;
        for (guint i = first; i < phases->len; i++) {
            const Phase *phase = &AT(Phase, phases, i);
            if (i > first && phase->kind >= PHASE_LOADING) continue;
            if (!phase_is_judged(phase) || phase->label || !is_minor_in_all(phase, &all)) break;
            last = i;
        }
        if (last == first) continue;
        Span span = {AT(Phase, phases, first).span.start, AT(Phase, phases, last).span.end};
        AT(Phase, phases, first) = work_phase(work, AT(Phase, phases, last).kind, span, NULL);
        g_array_remove_range(phases, first + 1, last - first);
    }
}

static void look_ahead(const Work *work, const SiteNames *names, GArray *phases) {
    guint first_mark = 0;
    while (first_mark < phases->len && !AT(Phase, phases, first_mark).label) first_mark++;
    for (guint i = phases->len; i--;) {
        Phase *phase = &AT(Phase, phases, i);
        if (phase->label) continue;
        bool is_before_marks = i < first_mark && first_mark < phases->len;
        phase->kind = !is_before_marks         ? kind_of(work, names, phases, i)
                      : phase_is_judged(phase) ? PHASE_LOADING
                                               : PHASE_START_UP;
    }
}

static void follow_work(const Work *work, const SiteNames *names, const GArray *phases,
                        Phase *loop) {
    for (const Phase *later = loop + 1; later < &AT(Phase, phases, phases->len); later++) {
        if (!phase_is_judged(later)) continue;
        if (shared_by_functions(work, names, loop->span, later->span) < GOES_ON_SHARE) return;
        loop->goes_on_until = later->end;
    }
}

static void look_back(const Work *work, const SiteNames *names, GArray *phases) {
    FOR_EACH_VALUE (Phase, phase, phases) {
        for (const Phase *earlier = (Phase *)phases->data; earlier < phase; earlier++)
            phase->is_minor |=
                !phase->label && phase_is_judged(earlier) && is_minor_in_all(phase, earlier);
        if (!phase_is_judged(phase)) continue;
        if (phase->is_minor) phase->kind = PHASE_PASSING;
        if (phase->label) follow_work(work, names, phases, phase);
    }
}

/* Sets the workload's figures from the phases that are judged. Returns whether there is one. */
static bool sum_up(Roles *roles, const Work *work) {
    Workload *workload = &roles->workload;
    double calls = 0, iterations = 0;
    roles->span = (Span){0}, workload->steady_seconds = 0;
    FOR_EACH_VALUE (Phase, phase, roles->phases) {
        if (!phase_is_judged(phase)) continue;
        roles->span =
            (Span){roles->span.end ? roles->span.start : phase->span.start, phase->span.end};
        workload->by_marks |= phase->label != NULL;
        workload->steady_seconds += phase_seconds(phase);
        calls += phase->calls, iterations += phase->iterations;
        if (phase_seconds(phase) >= phase_seconds(&workload->longest)) workload->longest = *phase;
    }
    workload->loops = work_phase(work, PHASE_MAIN, roles->span, NULL);
    /* From the start of that bucket, as a worker may be forked within it. */
    int nearly_over = work_bucket_at(work, roles->span, 1 - MINOR_SHARE);
    workload->nearly_over = work->buckets[MAX(nearly_over - 1, roles->span.start)].end;
    workload->loops.calls = calls, workload->loops.iterations = iterations;
    return roles->span.end;
}

/* ---- An image with no loop of calls ---- */

/* From the first mark to the last; empty without two. */
static Span marked_span(const Work *work) {
    Span span = work->whole;
    while (span.end > 0 && !work->buckets[span.end].label) span.end--;
    while (span.start < span.end && !work->buckets[span.start].label) span.start++;
    return span;
}

static bool sat_still(const Work *work) {
    double least = fmax(LEAST_SECONDS, (1 - MINOR_SHARE) * work_seconds(work, work->whole));
    for (Span still = {0, 1}; still.end <= work->whole.end; still.end++) {
        if (work_calls(work, still) > 0) still.start = still.end;
        if (work_seconds(work, still) >= least) return true;
    }
    return false;
}

static bool is_much_of(const Work *work, Span part, Span whole) {
    return work_seconds(work, part) >= MINOR_SHARE * work_seconds(work, whole);
}

/* The longest span in which no new code runs, if that is much of the run; else all of the run. A
 * brief loop has few calls beside an interpreter's start-up. */
static Span after_start_up(const Work *work) {
    Span longest = {0, 0};
    for (Span span = {0, 1}; span.end <= work->whole.end; span.end++) {
        if (runs_new_code(work, (Span){span.end - 1, span.end})) span.start = span.end;
        if (work_seconds(work, span) > work_seconds(work, longest)) longest = span;
    }
    return is_much_of(work, longest, work->whole) && work_calls(work, longest) >= LEAST_CALLS
               ? longest
               : work->whole;
}

/* Marks are the clock wherever there are any, and what comes before the first is start-up. So is
 * silent work that most of the time and of the code come after, as when a runtime loads its image.
 */
static Span silent_beside(const Work *work, const GArray *phases) {
    Span within = work->whole;
    FOR_EACH_VALUE (Phase, phase, phases)
        if (phase->label) within.start = phase->span.end;
    Span silent = silent_work(work, within), after = {silent.end, within.end};
    bool is_start_up = work_seconds(work, silent) < work_seconds(work, after) &&
                       runs_new_code(work, after) &&
                       work_new_sites(work, after) > work->buckets[silent.end].sites;
    return silent.end && is_start_up ? silent_work(work, after) : silent;
}

/* Such as the filling of one large array, before the loop that uses it. */
static bool only_loads(const Work *work, const GArray *phases, Span span) {
    Phase silent = silent_phase(work, span);
    FOR_EACH_VALUE (Phase, later, phases)
        if (phase_is_judged(later) && later->span.start >= span_inside(span).end &&
            phase_kind_before(&silent, later) == PHASE_LOADING)
            return true;
    return false;
}

static bool is_all_there_is(const Work *work, Span silent) {
    return silent.end && is_much_of(work, silent, (Span){silent.start, work->whole.end}) &&
           (work_cpu(work, silent) >= MINOR_SHARE * work_cpu(work, work->whole) ||
            is_much_of(work, silent, work->whole));
}

static void judge_only(Roles *roles, const Work *work, Phase phase) {
    g_array_set_size(roles->phases, 0);
    if (phase.span.start && phase_is_judged(&phase))
        g_array_append_vals(
            roles->phases,
            (Phase[]){work_phase(work, PHASE_START_UP, (Span){0, phase.span.start}, NULL)}, 1);
    g_array_append_val(roles->phases, phase);
    sum_up(roles, work);
    roles->span = phase.span;
}

static void find_any_loop(Roles *roles, const Work *work, bool is_chosen) {
    Workload *workload = &roles->workload;
    Span marked = marked_span(work), silent = roles->silent;
    bool has_marks = marked.end > marked.start;
    roles->silent = (Span){0};
    if (!has_marks && is_all_there_is(work, silent))
        return judge_only(roles, work, silent_phase(work, silent));
    if (is_chosen && workload->calls >= LEAST_CALLS &&
        workload->end - workload->start >= LEAST_SECONDS)
        return judge_only(roles, work, work_phase(work, PHASE_MAIN, work->whole, NULL));
    if (workload->calls < LEAST_CALLS) workload->needs = LEAST_CALLS / workload->calls;
    workload->skip_reason = has_marks || workload->needs > 1 ? SKIP_TOO_SHORT : SKIP_START_UP;
    workload->sat_still = !has_marks && sat_still(work);
    judge_only(roles, work,
               has_marks
                   ? work_phase(work, PHASE_TOO_SHORT, marked, work->buckets[marked.end].label)
                   : work_phase(work, PHASE_TOO_SHORT, after_start_up(work), NULL));
}

static bool has_too_few_marks(const Work *work) {
    Span marked = marked_span(work);
    return marked.end > marked.start && work_marks(work, marked) + 1 < LEAST_MARKS &&
           work_seconds(work, work->whole) < STAGED_SECONDS;
}

Roles roles_of(const Work *work, const SiteNames *names, bool is_chosen) {
    Phase all = work_phase(work, PHASE_MAIN, work->whole, NULL);
    Roles roles = {.workload = {.start = all.start, .end = all.end, .calls = all.calls}};
    roles.phases = phases_of(work, &roles.workload.needs);
    look_ahead(work, names, roles.phases);
    join_minor(work, roles.phases);
    look_back(work, names, roles.phases);
    roles.silent = silent_beside(work, roles.phases);
    if (only_loads(work, roles.phases, roles.silent)) roles.silent = (Span){0};
    if (has_too_few_marks(work))
        find_any_loop(&roles, work, false);
    else if (!sum_up(&roles, work))
        find_any_loop(&roles, work, is_chosen);
    return roles;
}

static void add_if_any(GArray *phases, const Work *work, PhaseKind kind, Span span) {
    if (span.end <= span.start) return;
    Phase phase = work_phase(work, kind, span, NULL);
    g_array_append_val(phases, phase);
}

void roles_take_in(Roles *roles, const Work *work, Span span) {
    g_autoptr(GArray) before = g_steal_pointer(&roles->phases);
    GArray *phases = roles->phases = ARRAY_OF(Phase);
    int done = 0;
    FOR_EACH_VALUE (Phase, phase, before) {
        if (phase_is_judged(phase) || !spans_overlap(phase->span, span)) {
            g_array_append_vals(phases, phase, 1);
            continue;
        }
        Span inside = {MAX(phase->span.start, span.start), MIN(phase->span.end, span.end)};
        add_if_any(phases, work, phase->kind, (Span){phase->span.start, inside.start});
        if (done && done == inside.start) /* it goes on from the last that was taken in */
            inside.start = AT(Phase, phases, phases->len - 1).span.start,
            g_array_set_size(phases, phases->len - 1);
        add_if_any(phases, work, PHASE_MAIN, inside);
        add_if_any(phases, work, phase->kind, (Span){done = inside.end, phase->span.end});
    }
    sum_up(roles, work);
}
