/* A site that stops along with its companions has not been shown to be bounded, though much else
 * goes on: one endpoint gives way to the next, or one thread ends. Such a span is a *part* of its
 * phase, and is judged as a phase of its own. */
#include "report/verdict/internal.h"

#include "report/verdict/phases.h"

#include <math.h>

/* Only so many of the busiest sites that stop are looked into. A part has at least so many buckets.
 */
enum { MOST_TRIED = 16, LEAST_BUCKETS = 8 };
/* Other work has taken over if the sites that begin then make this share of the calls. */
#define TAKEOVER_SHARE 0.02
/* Only sites that make this share of a loop's calls are named, to compare its code with another's.
 */
#define TELLING_SHARE 0.001

Climb climb_of(const Account *account, Span within) {
    Climb rise = {0};
    Point held = {0};
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= within.end; held = reader.point) {
        int bucket = (int)reader.point.index;
        if (bucket <= within.start) continue;
        rise.gain += (double)(reader.point.level - held.level);
        rise.blocks += (double)(reader.point.blocks - held.blocks) / BLOCK_UNIT;
        if (reader.point.level > held.level)
            rise.span = (Span){rise.steps++ ? rise.span.start : bucket - 1, bucket};
    }
    return rise;
}

/* A compiler may make a copy of a loop's code for its later passes, whose stacks read the same. */
static void forget_copies(const Work *work, const SiteNames *names, const double *beside,
                          double all, bool *is_new) {
    const GArray *accounts = work->history->accounts;
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < accounts->len; i++)
        if (beside[i] > TELLING_SHARE * all)
            g_hash_table_add(stacks,
                             (void *)names->stack(names->context, &AT(Account, accounts, i)));
    for (guint i = 0; i < accounts->len; i++)
        if (is_new[i])
            is_new[i] = !g_hash_table_contains(
                stacks, names->stack(names->context, &AT(Account, accounts, i)));
}

static bool takes_over(const Work *work, const bool *is_new, Span span) {
    double calls = 0;
    FOR_EACH_ACTIVITY (activity, work, span)
        calls += is_new[activity->account] ? activity->count : 0;
    return calls >= fmax(LEAST_CALLS, TAKEOVER_SHARE * work_calls(work, span));
}

/* For as long as the work lasts that begins where `part` ends. It is empty if none does. */
static Span work_that_takes_over(const Work *work, const SiteNames *names, Span part, Span after) {
    Span next = {after.start, MIN(after.start + part.end - part.start, after.end)};
    Span first = {part.end, span_inside(next).start + 1};
    g_autofree double *beside = work_by_account(work, span_inside(part));
    g_autofree bool *is_new = g_new0(bool, work->history->accounts->len);
    FOR_EACH_ACTIVITY (activity, work, first)
        is_new[activity->account] = beside[activity->account] <= 0;
    Span soon = {first.end, next.end};
    if (!takes_over(work, is_new, soon)) return (Span){0};
    forget_copies(work, names, beside, work_calls(work, part), is_new);
    if (!takes_over(work, is_new, soon)) return (Span){0};
    g_autofree double *calls = work_calls_of(work, is_new);
    double all = calls[after.end] - calls[after.start];
    Span span = {after.start, after.start};
    while (calls[span.end] - calls[after.start] < (1 - GOES_ON_SHARE) * all) span.end++;
    return span;
}

/* For each account, from before its first call in the span to its last; empty without one. */
static Span *lives_in(const Work *work, Span span) {
    Span *lives = g_new0(Span, work->history->accounts->len + 1);
    for (int bucket = span.start + 1; bucket <= span.end; bucket++)
        FOR_EACH_ACTIVITY (activity, work, ((Span){bucket - 1, bucket})) {
            Span *life = &lives[activity->account];
            *life = (Span){life->end ? life->start : bucket - 1, bucket};
        }
    return lives;
}

static bool is_within(Span inner, Span outer) {
    return inner.start >= outer.start - 1 && inner.end <= outer.end + 1;
}

/* When the one thread that calls the account was done; INFINITY if there are several. */
static double thread_end(const History *history, const Account *account) {
    return account->thread && account->thread <= history->thread_ends->len
               ? AT(double, history->thread_ends, account->thread - 1)
               : INFINITY;
}

/* The life of the one thread that calls the account, or `phase` if there are several. */
static Span life_of_thread(const Work *work, const Span *lives, const Account *account,
                           Span phase) {
    const History *history = work->history;
    double end = thread_end(history, account);
    if (isinf(end)) return phase;
    Span life = {phase.end, phase.start};
    for (guint i = 0; i < history->accounts->len; i++)
        if (AT(Account, history->accounts, i).thread == account->thread && lives[i].end)
            life.start = MIN(life.start, lives[i].start);
    while (life.end < phase.end && work->buckets[life.end].end < end) life.end++;
    return life;
}

static Phase piece_of(const Work *work, const Phase *phase, PhaseKind kind, Span span) {
    Phase piece =
        work_phase(work, kind, span, work_marks(work, span) >= LEAST_MARKS ? phase->label : NULL);
    piece.is_timed = phase->is_timed;
    return piece;
}

static void add_part(const Work *work, const SiteNames *names, const Phase *phase, Span span,
                     bool is_thread, GArray *parts) {
    Span after = {span.end + 1, phase->span.end};
    FOR_EACH_VALUE (Phase, known, parts)
        if (is_within(span, known->span) && span.end >= known->span.end - 1) return;
    if (span.end - span.start < LEAST_BUCKETS || after.end <= after.start) return;
    Span next = is_thread ? after : work_that_takes_over(work, names, span, after);
    if (next.end <= next.start) return;
    Phase part = piece_of(work, phase, PHASE_MAIN, span),
          later = piece_of(work, phase, PHASE_MAIN, next);
    part.kind = phase_kind_before(&part, &later);
    /* What other threads go on to do is not its work. */
    if (part.kind == PHASE_MAIN || (is_thread && part.kind == PHASE_PASSING))
        part.kind = phase->kind;
    /* Nor are their marks its clock. */
    if (is_thread) part.label = NULL, part.iterations = 0;
    part.is_minor = phase->is_minor;
    g_array_append_val(parts, part);
}

/* The work that took over from the last of the others. */
static void add_last_part(const Work *work, const Phase *phase, GArray *parts) {
    Span span = {phase->span.start, phase->span.end};
    FOR_EACH_VALUE (Phase, part, parts) span.start = MAX(span.start, part->span.end);
    if (!parts->len || span.end - span.start < LEAST_BUCKETS) return;
    Phase last = piece_of(work, phase, phase->kind, span);
    last.goes_on_until = phase->goes_on_until, last.is_minor = phase->is_minor;
    g_array_append_val(parts, last);
}

typedef struct {
    double calls;
    guint account;
} Stopper;

Parts parts_of(const Work *work, const SiteNames *names, const Phase *phase) {
    const GArray *accounts = work->history->accounts;
    Parts parts = {ARRAY_OF(Phase), lives_in(work, phase->span),
                   work_by_account(work, phase->span)};
    g_autoptr(GArray) stoppers = ARRAY_OF(Stopper);
    for (guint i = 0; i < accounts->len; i++)
        if (parts.calls[i] >= LEAST_BUCKETS &&
            parts.lives[i].end - parts.lives[i].start >= LEAST_BUCKETS &&
            parts.lives[i].end + 1 < phase->span.end)
            APPEND(Stopper, stoppers, parts.calls[i], i);
    g_array_sort(stoppers, compare_doubles);
    for (guint tried = 1; tried <= MIN(stoppers->len, MOST_TRIED); tried++) {
        guint index = AT(Stopper, stoppers, stoppers->len - tried).account;
        Span thread = life_of_thread(work, parts.lives, &AT(Account, accounts, index), phase->span);
        add_part(work, names, phase, parts.lives[index], false, parts.phases);
        add_part(work, names, phase, thread, true, parts.phases);
    }
    add_last_part(work, phase, parts.phases);
    return parts;
}

void parts_clear(Parts *parts) {
    g_array_unref(parts->phases);
    g_free(parts->lives);
    g_free(parts->calls);
}

const Phase *part_of(const Parts *parts, size_t account) {
    const Phase *shortest = NULL;
    FOR_EACH_VALUE (Phase, part, parts->phases)
        if (parts->lives[account].end && is_within(parts->lives[account], part->span) &&
            (!shortest ||
             part->span.end - part->span.start < shortest->span.end - shortest->span.start))
            shortest = part;
    return shortest;
}

bool is_regular_in_part(const Parts *parts, size_t account) {
    return parts->calls[account] >= LEAST_BUCKETS;
}

/* Stands for a stack's functions, whatever their lines. */
static void *path_of(const SiteNames *names, const Account *account) {
    const Stack *stack = names->stack(names->context, account);
    gsize hash = 1;
    for (int i = 0; i < stack->depth; i++) hash = hash * 31 + (gsize)frame_code(stack->frames[i]);
    return GSIZE_TO_POINTER(hash);
}

bool is_handed_over(const Work *work, const Phase *phase, const Account *account) {
    double end = fmin(phase->goes_on_until, thread_end(work->history, account));
    return end > phase->end && !is_minor_beside(end - phase->end, phase_seconds(phase));
}

void keep_what_stops_with(const Work *work, const SiteNames *names, const Phase *phase,
                          GPtrArray *accounts) {
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Account, account, work->history->accounts) {
        Climb climb = climb_of(account, (Span){phase->span.end, work->whole.end});
        if (climb.steps >= LEAST_BUCKETS / 2 && climb.gain > 0 &&
            is_handed_over(work, phase, account))
            g_hash_table_add(paths, path_of(names, account));
    }
    guint count = 0;
    FOR_EACH (Account, account, accounts)
        if (!g_hash_table_contains(paths, path_of(names, account)))
            accounts->pdata[count++] = account;
    g_ptr_array_set_size(accounts, (int)count);
}

double shared_by_functions(const Work *work, const SiteNames *names, Span span, Span other) {
    g_autofree double *own = work_by_account(work, span_inside(span)),
                      *theirs = work_by_account(work, span_inside(other));
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    const GArray *accounts = work->history->accounts;
    for (guint i = 0; i < accounts->len; i++)
        if (theirs[i] > TELLING_SHARE * work_calls(work, other))
            g_hash_table_add(paths, path_of(names, &AT(Account, accounts, i)));
    double shared = 0, all = work_calls(work, span_inside(span));
    for (guint i = 0; i < accounts->len; i++)
        if (theirs[i] > 0 ||
            (own[i] > TELLING_SHARE * all &&
             g_hash_table_contains(paths, path_of(names, &AT(Account, accounts, i)))))
            shared += own[i];
    return all > 0 ? shared / all : 1;
}
