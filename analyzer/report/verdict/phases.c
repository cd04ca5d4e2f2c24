#include "report/verdict/phases.h"

#include <math.h>
#include <string.h>

/* Start-up has brief loops of its own. One without marks is the image's work if it lasts this long,
 * or makes many calls for each site that the image has. More sites mean more start-up, so that
 * number is the number of sites itself, within these bounds. */
#define LEAST_SECONDS 0.05
#define LEAST_SECONDS_IN_NEW_CODE 1.0
#define LEAST_CALLS_FOR_SITE 25
#define MOST_CALLS_FOR_SITE 1000

/* Compilers meet a new site in 30 to 300 calls. A few in a bucket or a loop mean nothing. */
#define CALLS_FOR_NEW_SITE 500
#define STRAY_SITES 16

bool runs_new_code(const Work *work, Span span) {
    return work_new_sites(work, span) > fmax(fmin(2 * (span.end - span.start), STRAY_SITES),
                                             work_calls(work, span) / CALLS_FOR_NEW_SITE);
}

Span settled_end(const Work *work, Span span) {
    Span best = {span.end, span.end};
    double lead = 0, most = 0;
    for (Span one = {span.end - 1, span.end}; one.start >= span.start; one.end = one.start--) {
        lead += runs_new_code(work, one) ? -work_seconds(work, one) : work_seconds(work, one);
        if (lead > most) most = lead, best.start = one.start;
    }
    return best;
}

Span second_half(const Work *work, Span span) {
    int end = span_inside(span).end;
    return (Span){MIN(work_bucket_at(work, span, 0.5), end), end};
}

/* ---- Without marks ---- */

typedef struct {
    const Work *work;
    int *farthest; /* for each account: the last step of the walk at which it is called */
    GArray *phases;
    double *needs;
} Cutter;

/* The bucket at a step of a walk through a span, from its start or from its end. */
static Span bucket_at(Span span, int step, bool is_backward) {
    int bucket = is_backward ? span.end - step : span.start + 1 + step;
    return (Span){bucket - 1, bucket};
}

/* Walks through the span, and cuts it wherever the work since the last cut does not go on. The
 * bucket at a cut may hold the first calls of what follows, so those are forgiven if they are fewer
 * than the rest. Returns the pieces, in order. */
static GArray *walk(const Cutter *cutter, Span span, bool is_backward) {
    const Work *work = cutter->work;
    int steps = span.end - span.start;
    for (int step = 0; step < steps; step++)
        FOR_EACH_ACTIVITY (activity, work, bucket_at(span, step, is_backward))
            cutter->farthest[activity->account] = step;
    GArray *pieces = ARRAY_OF(Span);
    g_autofree double *ending =
        g_new0(double, steps); /* calls, by the step at which their site is done */
    double all = 0, done = 0;
    for (int first = 0, step = 0; step < steps; step++) {
        double before = all;
        FOR_EACH_ACTIVITY (activity, work, bucket_at(span, step, is_backward))
            ending[cutter->farthest[activity->account]] += activity->count, all += activity->count;
        done += ending[step];
        bool is_over = done > 0 && done >= (1 - GOES_ON_SHARE) * before && done >= all - done;
        if (!is_over && step + 1 < steps) continue;
        Span piece = is_backward ? (Span){span.end - step - 1, span.end - first}
                                 : (Span){span.start + first, span.start + step + 1};
        g_array_insert_val(pieces, is_backward ? 0 : pieces->len, piece);
        memset(ending, 0, steps * sizeof *ending);
        all = done = 0, first = step + 1;
    }
    return pieces;
}

/* Whether the work that a span begins with goes on through each of its quarters. */
static bool repeats(const Work *work, Span span) {
    g_autofree double *least = work_in_quietest_quarter(work, span, work_bucket_at);
    double regular = 0;
    FOR_EACH_ACTIVITY (activity, work, span)
        if (least[activity->account] > 0) regular += activity->count;
    return regular >= GOES_ON_SHARE * work_calls(work, span);
}

/* How many times its work a loop would need to count. */
static double shortfall(const Work *work, Span span) {
    double sites = work->buckets[work->whole.end].sites, calls = work_calls(work, span);
    return fmax(LEAST_CALLS / calls,
                fmin((meets_new_code(work, span) ? LEAST_SECONDS_IN_NEW_CODE : LEAST_SECONDS) /
                         work_seconds(work, span),
                     sites * CLAMP(sites, LEAST_CALLS_FOR_SITE, MOST_CALLS_FOR_SITE) / calls));
}

/* Neighbours that are not steady are one phase. */
static void add_phase(const Cutter *cutter, Span span, PhaseKind kind, const char *label) {
    GArray *phases = cutter->phases;
    Phase *last = phases->len ? &AT(Phase, phases, phases->len - 1) : NULL;
    if (last && last->kind == PHASE_NO_LOOP && kind == PHASE_NO_LOOP)
        last->span.end = span.end;
    else if (span.end > span.start)
        APPEND(Phase, phases, kind, span, .label = label);
}

static void add_piece(const Cutter *cutter, Span piece) {
    const Work *work = cutter->work;
    Span busy = {work_bucket_at(work, piece, 1e-9), work_bucket_at(work, piece, 1 - 1e-9)};
    busy.start = MAX(busy.start - 1, piece.start);
    double lacks =
        work_calls(work, busy) > 0 && repeats(work, busy) ? shortfall(work, busy) : INFINITY;
    if (isfinite(lacks)) *cutter->needs = *cutter->needs > 0 ? fmin(*cutter->needs, lacks) : lacks;
    add_phase(cutter, (Span){piece.start, busy.start}, PHASE_NO_LOOP, NULL);
    add_phase(cutter, busy, lacks <= 1 ? PHASE_MAIN : PHASE_NO_LOOP, NULL);
    add_phase(cutter, (Span){busy.end, piece.end}, PHASE_NO_LOOP, NULL);
}

/* A walk from the start finds where work ends, and one from the end where it begins. */
static void cut(const Cutter *cutter, Span span) {
    if (span.end <= span.start) return;
    g_autoptr(GArray) pieces = walk(cutter, span, false);
    FOR_EACH_VALUE (Span, piece, pieces) {
        g_autoptr(GArray) smaller = walk(cutter, *piece, true);
        FOR_EACH_VALUE (Span, part, smaller) add_piece(cutter, *part);
    }
}

/* Whether some sites are called throughout a span's time, whatever bursts lie between them. */
static bool is_steady_by_time(const Work *work, Span span) {
    if (work_seconds(work, span) < LEAST_SECONDS_IN_NEW_CODE) return false;
    g_autofree double *calls = work_regular_calls(work, span);
    return calls[span.end] - calls[span.start] >= LEAST_CALLS;
}

/* A compiler or a collector can make more calls in a moment than a loop does in all its time. So
 * where calls show no steady phase, or only start-up, time gets its say. */
static void cut_by_time(const Work *work, GArray *phases) {
    for (guint i = 0; i < phases->len; i++) {
        Phase *phase = &AT(Phase, phases, i);
        if (phase->label || (phase_is_judged(phase) && !meets_new_code(work, phase->span)))
            continue;
        Span settled = settled_end(work, phase->span), before = {phase->span.start, settled.start};
        if ((phase_is_judged(phase) &&
             !is_minor_beside(work_calls(work, settled), work_calls(work, before))) ||
            !is_steady_by_time(work, settled))
            continue;
        Phase earlier = work_phase(work, phase->kind, before, NULL);
        *phase = work_timed_phase(work, settled);
        if (before.end > before.start) g_array_insert_vals(phases, i++, &earlier, 1);
    }
}

/* ---- With marks ---- */

/* Numbers only count epochs or rounds. */
static bool is_same_label(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789"), b += strspn(b, "0123456789");
        if (*a != *b || !*a) return *a == *b;
    }
}

static bool has_enough_marks(const Work *work, const Phase *loop) {
    return work_marks(work, loop->span) + 1 >= LEAST_MARKS;
}

/* A label that returns is one loop with all that came between. One with too few marks for a loop
 * belongs to the next, or else to the work after the last loop. */
static GArray *marked_loops(const Work *work) {
    GArray *loops = ARRAY_OF(Phase);
    for (int i = 1; i <= work->whole.end; i++) {
        const char *label = work->buckets[i].label;
        if (!label) continue;
        guint first = 0;
        while (first < loops->len && !is_same_label(AT(Phase, loops, first).label, label)) first++;
        if (first == loops->len && first && !has_enough_marks(work, &AT(Phase, loops, first - 1)))
            first--;
        int start = first < loops->len ? AT(Phase, loops, first).span.start : i;
        g_array_set_size(loops, first);
        APPEND(Phase, loops, .span = {start, i}, .label = label);
    }
    if (loops->len && !has_enough_marks(work, &AT(Phase, loops, loops->len - 1)))
        g_array_set_size(loops, loops->len - 1);
    return loops;
}

GArray *phases_of(const Work *work, double *needs) {
    g_autofree int *farthest = g_new(int, work->history->accounts->len + 1);
    Cutter cutter = {work, farthest, ARRAY_OF(Phase), needs};
    g_autoptr(GArray) marked = marked_loops(work);
    int done = 0;
    *needs = 0;
    FOR_EACH_VALUE (Phase, loop, marked) {
        cut(&cutter, (Span){done, loop->span.start});
        add_phase(&cutter, loop->span, PHASE_MAIN, loop->label);
        done = loop->span.end;
    }
    cut(&cutter, (Span){done, work->whole.end});
    FOR_EACH_VALUE (Phase, phase, cutter.phases)
        *phase = work_phase(work, phase->kind, phase->span, phase->label);
    cut_by_time(work, cutter.phases);
    return cutter.phases;
}
