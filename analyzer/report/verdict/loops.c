#include "report/verdict/loops.h"

#include "report/verdict/unmarked.h"

#include <math.h>

/* A loop with less than this share of the work is a small one. */
#define SMALL_SHARE 0.25
/* Under a new label it is still the same loop if the sites that made this share of its calls go on.
 */
#define SAME_UNDER_NEW_LABEL 0.9
/* What comes after a loop in less than this share of its time is its shutdown, and no other work.
 */
#define SHUTDOWN_SHARE (1.0 / 8)
/* Only sites that make this share of a loop's calls are named, to compare its code with another's.
 */
#define TELLING_SHARE 0.001

/* Start-up has brief loops of its own. One without marks is the image's work if it lasts this long,
 * or makes many calls for each site that the image has. More sites mean more start-up, so that
 * number is the number of sites itself, within these bounds. */
#define LEAST_SECONDS 0.05
#define LEAST_CALLS_FOR_SITE 25
#define MOST_CALLS_FOR_SITE 1000

static Loop *loop_at(const GArray *loops, guint index) { return &AT(Loop, loops, index); }

/* Makes one loop of those from `first` to `last`, and of all that lies between them. */
static void join(GArray *loops, guint first, guint last) {
    loop_at(loops, first)->span.end = loop_at(loops, last)->span.end;
    for (guint i = first + 1; i <= last; i++)
        loop_at(loops, first)->bytes += loop_at(loops, i)->bytes;
    if (!loop_at(loops, first)->label != !loop_at(loops, last)->label)
        loop_at(loops, first)->label = NULL;
    else
        loop_at(loops, first)->label = loop_at(loops, last)->label;
    g_array_remove_range(loops, first + 1, last - first);
}

/* How many times its work a loop would need to count. */
static double shortfall(const Work *work, const Loop *loop) {
    double sites = work->buckets[work->whole.end].sites;
    double calls = sites * CLAMP(sites, LEAST_CALLS_FOR_SITE, MOST_CALLS_FOR_SITE);
    return loop->label ? 0
                       : fmin(LEAST_SECONDS / work_seconds(work, loop->span),
                              calls / work_calls(work, loop->span));
}

/* ---- Marks ---- */

static bool has_enough_marks(const Work *work, const Loop *loop) {
    return work_marks(work, loop->span) + 1 >= LEAST_MARKS;
}

/* A label that returns is one loop with all that came between. One with too few marks for a loop
 * belongs to the next, or else to the work after the last loop. */
static GArray *marked_loops(const Work *work) {
    GArray *loops = ARRAY_OF(Loop);
    for (int i = 1; i <= work->whole.end; i++) {
        const char *label = work->buckets[i].label;
        if (!label) continue;
        guint last = loops->len, first = 0;
        while (first < last && loop_at(loops, first)->label != label) first++;
        if (first == last && last && !has_enough_marks(work, loop_at(loops, last - 1))) first--;
        APPEND(Loop, loops, {i, i}, label);
        join(loops, first, last);
    }
    if (loops->len && !has_enough_marks(work, loop_at(loops, loops->len - 1)))
        g_array_set_size(loops, loops->len - 1);
    return loops;
}

static void add_unmarked(const Work *work, Span span, double other_weight, GArray *loops) {
    g_autoptr(GArray) spans = unmarked_loops(work, span, other_weight);
    FOR_EACH_VALUE (Span, found, spans) APPEND(Loop, loops, *found);
}

/* What comes before the first mark is start-up. */
static GArray *all_loops(const Work *work) {
    g_autoptr(GArray) marked = marked_loops(work);
    GArray *loops = ARRAY_OF(Loop);
    if (!marked->len) add_unmarked(work, work->whole, 0, loops);
    double weight = 0;
    FOR_EACH_VALUE (Loop, loop, marked) weight += work_weight(work, loop->span);
    for (guint i = 0; i < marked->len; i++) {
        int next = i + 1 < marked->len ? loop_at(marked, i + 1)->span.start : work->whole.end;
        g_array_append_val(loops, *loop_at(marked, i));
        add_unmarked(work, (Span){loop_at(marked, i)->span.end, next}, weight, loops);
    }
    return loops;
}

/* ---- Which loops are one ---- */

/* Each account's calls well inside a loop. At its ends, a bucket may be shared with another loop.
 */
static double *calls_inside(const Work *work, Span span) {
    int margin = (span.end - span.start + 5) / 8;
    return work_by_account(work, (Span){span.start + margin, span.end - margin});
}

/* The share of the calls in `span` that came from sites which are called in `other` too. */
static double share_by_sites(const Work *work, Span span, Span other) {
    g_autofree double *own = calls_inside(work, span), *theirs = calls_inside(work, other);
    double shared = 0, all = 0;
    for (guint i = 0; i < work->history->accounts->len; i++)
        all += own[i], shared += theirs[i] > 0 ? own[i] : 0;
    return all > 0 ? shared / all : 1;
}

/* Stands for a stack's functions, whatever their lines. */
static void *path_of(const Work *work, const SiteNames *names, guint account) {
    const Stack *stack =
        names->stack(names->context, &AT(Account, work->history->accounts, account));
    gsize hash = 1;
    for (int i = 0; i < stack->depth; i++)
        hash = hash * 31 + (gsize)((const void *)stack->frames[i]->function ?: stack->frames[i]);
    return GSIZE_TO_POINTER(hash);
}

/* The same, where a site in `other` may reach the same functions from another line. */
static double share_by_functions(const Work *work, const SiteNames *names, Span span, Span other) {
    g_autofree double *own = calls_inside(work, span), *theirs = calls_inside(work, other);
    g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
    guint count = work->history->accounts->len;
    for (guint i = 0; i < count; i++)
        if (theirs[i] > TELLING_SHARE * work_calls(work, other))
            g_hash_table_add(paths, path_of(work, names, i));
    double shared = 0, all = 0;
    for (guint i = 0; i < count; i++) all += own[i];
    for (guint i = 0; i < count; i++)
        if (theirs[i] > 0 ||
            (own[i] > TELLING_SHARE * all && g_hash_table_contains(paths, path_of(work, names, i))))
            shared += own[i];
    return all > 0 ? shared / all : 1;
}

static bool is_shorter(const Work *work, const Loop *loop, const Loop *other) {
    return loop->label && other->label
               ? work_marks(work, loop->span) < work_marks(work, other->span)
               : work_calls(work, loop->span) < work_calls(work, other->span);
}

static bool goes_on_in(const Work *work, const SiteNames *names, const GArray *loops, guint first,
                       guint second) {
    const Loop *loop = loop_at(loops, first), *later = loop_at(loops, second);
    if (!loop->label)
        return !later->label && share_by_sites(work, loop->span, later->span) >= GOES_ON_SHARE;
    /* Marks are not given up for a phase that is too short to be judged without them. */
    bool may_be_warm_up =
        first == 0 && second == 1 && is_shorter(work, loop, later) && shortfall(work, later) <= 1;
    if (may_be_warm_up)
        return share_by_functions(work, names, loop->span, later->span) >= GOES_ON_SHARE;
    return later->label && share_by_sites(work, loop->span, later->span) >= SAME_UNDER_NEW_LABEL;
}

/* Unmarked loops that lie apart are compared only while no marked one lies between. */
static void join_what_goes_on(const Work *work, const SiteNames *names, GArray *loops) {
    for (guint first = 0; first < loops->len; first++)
        for (guint second = first + 1; second < loops->len; second++) {
            bool is_marked = loop_at(loops, second)->label;
            if (goes_on_in(work, names, loops, first, second)) {
                join(loops, first, second);
                second = first;
            } else if (is_marked) {
                break;
            }
        }
}

/* ---- What each loop is ---- */

/* Bytes count too: a loop of large arrays makes few calls beside a compiler's. */
typedef struct {
    double calls, seconds, marks, bytes;
} Effort;

static Effort effort_of(const Work *work, const GArray *loops, guint first, guint end) {
    Effort sum = {0};
    for (guint i = first; i < end; i++) {
        const Loop *loop = loop_at(loops, i);
        sum.calls += work_calls(work, loop->span);
        sum.seconds += work_seconds(work, loop->span);
        sum.marks += loop->label ? work_marks(work, loop->span) : 0;
        sum.bytes += loop->bytes;
    }
    return sum;
}

/* The calls and bytes of other work after a loop. A heartbeat that ran beside the loop is none. */
static Effort other_work_after(const Work *work, const GArray *loops, guint index) {
    Span span = loop_at(loops, index)->span;
    Effort other = {0};
    if (effort_of(work, loops, index + 1, loops->len).seconds <
        SHUTDOWN_SHARE * work_seconds(work, span))
        return other;
    for (guint i = index + 1; i < loops->len; i++) {
        const Loop *later = loop_at(loops, i);
        double share = 1 - share_by_sites(work, later->span, span);
        other.calls += share * work_calls(work, later->span), other.bytes += share * later->bytes;
    }
    return other;
}

static bool is_small(double part, double rest) { return part < SMALL_SHARE * (part + rest); }

/* By its busiest site. */
static bool is_in_import(const Work *work, const SiteNames *names, const Loop *loop) {
    g_autofree double *calls = calls_inside(work, loop->span);
    const GArray *accounts = work->history->accounts;
    guint busiest = 0;
    for (guint i = 0; i < accounts->len; i++)
        if (calls[i] > calls[busiest]) busiest = i;
    if (loop->label || calls[busiest] <= 0) return false;
    const Stack *stack = names->stack(names->context, &AT(Account, accounts, busiest));
    for (int i = 0; i < stack->depth; i++)
        if (stack->frames[i]->flags & IS_IMPORT) return true;
    return false;
}

/* Loops in imports are loading if the program goes on to another. Returns how many they are. */
static guint find_imports(const Work *work, const SiteNames *names, GArray *loops) {
    guint count = 0;
    while (loops->len > 1 && count < loops->len && is_in_import(work, names, loop_at(loops, count)))
        count++;
    if (count == loops->len) return 0;
    for (guint i = 0; i < count; i++) loop_at(loops, i)->kind = LOOP_LOADING;
    return count;
}

/* Returns how many loops are loading, given that the first `count` are. */
static guint find_loading(const Work *work, GArray *loops, guint count) {
    guint first = count;
    for (; count + 1 < loops->len; count++) {
        Loop *loop = loop_at(loops, count);
        Effort so_far = effort_of(work, loops, first, count + 1),
               later = effort_of(work, loops, count + 1, loops->len);
        Effort other = other_work_after(work, loops, count);
        bool is_slight = is_small(so_far.calls, other.calls);
        if (loop->label
                ? is_slight && is_small(so_far.marks, later.marks)
                : is_slight || (other.calls > 0 && comes_early_in_start_up(work, loop->span))) {
            loop->kind = LOOP_LOADING;
            continue;
        }
        if (!loop->label && (other.calls >= SMALL_SHARE * work_calls(work, loop->span) ||
                             other.bytes > SMALL_SHARE * loop->bytes))
            loop->kind = LOOP_MAYBE_LOADING;
        break;
    }
    return count;
}

static bool is_minor(const Work *work, const Loop *loop, Effort all) {
    return !loop->label && loop->kind == LOOP_MAIN &&
           work_calls(work, loop->span) < SMALL_SHARE * all.calls &&
           loop->bytes <= SMALL_SHARE * all.bytes &&
           work_seconds(work, loop->span) < SMALL_SHARE * all.seconds;
}

/* Small loops in a row, such as the tests of a suite, are the passes of a larger one. */
static void join_minor(const Work *work, GArray *loops, guint first) {
    Effort all = effort_of(work, loops, first, loops->len);
    for (guint i = first; i < loops->len; i++) {
        guint end = i;
        while (end < loops->len && is_minor(work, loop_at(loops, end), all)) end++;
        if (end > i) join(loops, i, end - 1);
        if (is_minor(work, loop_at(loops, i), all)) loop_at(loops, i)->kind = LOOP_MINOR;
    }
}

GArray *loops_of(const Work *work, const SiteNames *names, double *needs) {
    GArray *loops = all_loops(work);
    join_what_goes_on(work, names, loops);
    *needs = 0;
    for (guint i = loops->len; i--;) {
        const Loop *loop = loop_at(loops, i);
        if (loop->label ? !work->history->makes_marks && is_still_starting(work, loop->span)
                        : is_part_of_start_up(work, loop->span)) {
            g_array_remove_index(loops, i);
            continue;
        }
        double lacks = shortfall(work, loop);
        *needs = *needs > 0 ? fmin(*needs, lacks) : lacks;
        if (lacks > 1) g_array_remove_index(loops, i);
    }
    FOR_EACH_VALUE (Loop, loop, loops) loop->bytes = work_bytes(work, loop->span);
    join_minor(work, loops, find_loading(work, loops, find_imports(work, names, loops)));
    return loops;
}
