#include "report/verdict/passes.h"

#include <math.h>

/* A site counts passes if each quarter of the loop has at least this share of its calls. */
#define LEAST_IN_QUARTER (1.0 / 16)
/* The first and last pass may take another way, so counts that differ by one agree. An interpreter
 * changes its way after the first few passes, so those that differ by this share do too. */
#define SLACK_SHARE 0.005
/* Small counts agree by chance. So a count must be this many times as common as those near it,
 * within so many times the slack. */
enum { PROMINENCE = 4, NEAR = 6 };
/* An outer loop has fewer sites than its inner one: down to one for every so many. */
enum { INNER_SITES_FOR_OUTER = 8 };
/* One site may allocate up to so many times in a pass, without being in a loop of its own. */
enum { MOST_PER_PASS = 3 };
/* In Python a site is a whole line, and most lines do so. Against so few, one that does not wins.
 */
enum { FEW_LINES = 3, FEW_SITES = FEW_LINES * MOST_PER_PASS };
enum { SITES_TO_NAME = 64 };
/* Stacks agree on a frame if this share of them has it. */
#define AGREEMENT 0.9

/* A site that is called throughout the loop. */
typedef struct {
    double calls;
    guint account;
} Regular;

/* A site that resizes has an account for each lineage, and which gets a call is partly chance. So
 * the first stands for them all. Returns that one's index for each account. */
static guint *first_accounts(const GArray *accounts) {
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL); /* indexes, plus one */
    guint *firsts = g_new0(guint, accounts->len + 1);
    for (guint i = 0; i < accounts->len; i++) {
        void *site = GUINT_TO_POINTER(AT(Account, accounts, i).site);
        guint known = GPOINTER_TO_UINT(g_hash_table_lookup(by_site, site));
        if (!known) g_hash_table_insert(by_site, site, GUINT_TO_POINTER(i + 1));
        firsts[i] = known ? known - 1 : i;
    }
    return firsts;
}

static GArray *regulars_of(const Work *work, const guint *firsts, Span loop) {
    const GArray *accounts = work->history->accounts;
    g_autofree double *least = work_in_quietest_quarter(work, loop, work_bucket_at),
                      *calls = g_new0(double, accounts->len + 1);
    for (guint i = 0; i < accounts->len; i++) {
        calls[firsts[i]] += (double)AT(Account, accounts, i).now.allocations / BLOCK_UNIT;
        if (firsts[i] != i) least[firsts[i]] += least[i];
    }
    GArray *regulars = ARRAY_OF(Regular);
    for (guint i = 0; i < accounts->len; i++)
        if (calls[i] >= LEAST_MARKS && least[i] >= LEAST_IN_QUARTER * calls[i])
            APPEND(Regular, regulars, calls[i], i);
    g_array_sort(regulars, compare_doubles);
    return regulars;
}

static double sites_within(const GArray *counts, double count, double distance) {
    const double *all = (double *)counts->data;
    return (double)(count_up_to(all, counts->len, count + distance) -
                    count_up_to(all, counts->len, count - distance - 0.5));
}

/* A count that lacks its last calls is short by up to one gap between samples. */
static double slack_of(const Work *work, double count) {
    double gap = 2 * fmin(count / TRACE_SAMPLE_PARTS, TRACE_LONGEST_STRIDE);
    return fmax(1, floor(fmax(SLACK_SHARE * count, work->history->lacks_last_calls * gap)));
}

/* How many sites agree on a count; 0 if chance or a commoner neighbour explains them. */
static double support_for(const Work *work, const GArray *counts, double count) {
    double slack = slack_of(work, count), exact = sites_within(counts, count, 0);
    double agreeing = sites_within(counts, count, slack);
    /* Counts that are too small to be of a loop are not among them. */
    double below = CLAMP((count - LEAST_MARKS) / slack - 1, 0, NEAR - 1),
           usual = (sites_within(counts, count, NEAR * slack) - agreeing) / (below + NEAR - 1);
    const double *all = (double *)counts->data;
    for (size_t at = count_up_to(all, counts->len, count - slack - 0.5);
         at < counts->len && all[at] <= count + slack;) {
        double other = sites_within(counts, all[at], 0);
        if (other > exact || (other == exact && all[at] > count)) return 0;
        at = count_up_to(all, counts->len, all[at]);
    }
    return (slack > 1 ? agreeing : exact) >= PROMINENCE * usual ? agreeing : 0;
}

/* The user's frames of a stack, outermost first. Python's stand alone where there are any. */
static GPtrArray *user_path(const Stack *stack) {
    int innermost = stack_user_frame(stack);
    unsigned wanted =
        innermost < 0 ? IS_USER : stack->frames[innermost]->flags & (IS_USER | IS_SCRIPT);
    GPtrArray *path = g_ptr_array_new();
    for (int i = stack->depth; i--;) {
        const Frame *frame = stack->frames[i];
        /* A function from a string that no line of the user's calls may be a named tuple's. */
        bool is_stray = !path->len && g_strcmp0(frame->file, "<string>") == 0 &&
                        g_strcmp0(frame->function, "<module>") != 0;
        if ((frame->flags & wanted) == wanted && !is_stray) g_ptr_array_add(path, (void *)frame);
    }
    return path;
}

static const Frame *frame_at(const GPtrArray *path, guint depth) {
    return depth < path->len ? path->pdata[depth] : NULL;
}

/* The loop is in the function where the paths part. Returns the first of their lines in it. */
static const Frame *where_paths_part(const GPtrArray *paths, guint *found_depth) {
    const Frame *found = NULL;
    for (guint depth = 0;; depth++) {
        const Frame *first = NULL;
        guint same_line = 0;
        FOR_EACH (GPtrArray, path, paths) {
            const Frame *frame = frame_at(path, depth);
            guint in_function = 0, on_line = 0;
            FOR_EACH (GPtrArray, other, paths) {
                const Frame *beside = frame_at(other, depth);
                bool is_same = frame && beside && beside->function == frame->function;
                in_function += is_same, on_line += is_same && beside->line == frame->line;
            }
            same_line = MAX(same_line, on_line);
            if (frame && in_function >= AGREEMENT * paths->len &&
                (!first || frame->line < first->line))
                first = frame;
        }
        if (first) found = first, *found_depth = depth;
        if (!first || same_line < AGREEMENT * paths->len || paths->len == 1) return found;
    }
}

/* A count, and the loop that it would be of. */
typedef struct {
    double count;
    const Frame *line;
    guint depth; /* of that line, among the user's frames */
} Candidate;

static bool agrees(const Work *work, const Regular *regular, double count) {
    return fabs(regular->calls - count) <= slack_of(work, count);
}

static Candidate candidate_for(const Work *work, const SiteNames *names, const GArray *regulars,
                               double count) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    guint sites = 0, seen = 0;
    FOR_EACH_VALUE (Regular, regular, regulars) sites += agrees(work, regular, count);
    FOR_EACH_VALUE (Regular, regular, regulars) {
        if (!agrees(work, regular, count) || seen++ % (sites / SITES_TO_NAME + 1)) continue;
        g_autoptr(GPtrArray) path = user_path(
            names->stack(names->context, &AT(Account, work->history->accounts, regular->account)));
        if (path->len) g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    Candidate candidate = {count, .depth = G_MAXUINT};
    candidate.line = where_paths_part(paths, &candidate.depth);
    return candidate;
}

static bool is_few_times(double count, double passes) {
    return count < (MOST_PER_PASS + 0.5) * passes;
}

/* Whether a count is only that of sites which are called a few times in each of the candidate's
 * passes. It is then no pass of a loop around it. Some such site lies below the candidate's line.
 */
static bool is_repetition(const Work *work, const SiteNames *names, const GArray *regulars,
                          double count, Candidate inner) {
    if (!is_few_times(count, inner.count)) return false;
    guint named = 0;
    FOR_EACH_VALUE (Regular, regular, regulars) {
        if (!agrees(work, regular, count) || named++ >= SITES_TO_NAME) continue;
        g_autoptr(GPtrArray) path = user_path(
            names->stack(names->context, &AT(Account, work->history->accounts, regular->account)));
        if (inner.line && frame_at(path, inner.depth) == inner.line) return true;
    }
    return false;
}

/* In a loop of a line or two, no two sites may make the same number of calls. One that makes
 * exactly two or three times another's agrees with it as well. Returns 0 if there is none. */
static double common_divisor(const GArray *counts) {
    for (guint i = counts->len; i--;)
        for (int times = 2; times <= MOST_PER_PASS && counts->len <= FEW_SITES; times++)
            if (sites_within(counts, times * AT(double, counts, i), 0) > 0)
                return AT(double, counts, i);
    return 0;
}

/* The commonest count is that of some loop. One that divides it is that of a loop around it, unless
 * its sites lie deeper, as do those of a container that takes memory once in so many passes. */
static Candidate outermost(const Work *work, const SiteNames *names, const GArray *regulars) {
    g_autoptr(GArray) counts = ARRAY_OF(double);
    FOR_EACH_VALUE (Regular, regular, regulars) g_array_append_val(counts, regular->calls);
    double most = counts->len > 1, commonest = 0, tried = 0;
    FOR_EACH_VALUE (double, count, counts)
        if (support_for(work, counts, *count) > most)
            most = support_for(work, counts, commonest = *count);
    if (!commonest && !(commonest = common_divisor(counts))) return (Candidate){0};
    Candidate inner = candidate_for(work, names, regulars, commonest);
    /* A branch that is taken now and then may have more sites than the loop around it. */
    FOR_EACH_VALUE (double, count, counts) {
        if (*count <= commonest || *count == tried ||
            support_for(work, counts, *count) < fmax(2, most / 2))
            continue;
        Candidate around = candidate_for(work, names, regulars, tried = *count);
        if (around.depth < inner.depth && !is_repetition(work, names, regulars, *count, inner))
            return around;
    }
    bool is_coarse = most <= FEW_LINES && inner.line && inner.line->flags & IS_PYTHON;
    FOR_EACH_VALUE (double, count, counts) {
        if (*count >= commonest) break;
        if (*count == tried || fabs(remainder(commonest, *count)) >= slack_of(work, commonest))
            continue;
        double support = support_for(work, counts, tried = *count);
        bool is_per_pass =
            is_few_times(commonest, *count) && support >= (is_coarse ? 1 : fmax(2, most / 2));
        if (!is_per_pass && support < fmax(2, most / INNER_SITES_FOR_OUTER)) continue;
        Candidate outer = candidate_for(work, names, regulars, *count);
        if (outer.depth <= inner.depth || is_per_pass) return outer;
    }
    return inner;
}

static const Frame *maker_of(const Work *work, const SiteNames *names, const Regular *regular) {
    const Stack *stack =
        names->stack(names->context, &AT(Account, work->history->accounts, regular->account));
    return stack_maker(stack) > 0 ? stack->frames[stack_maker(stack)] : NULL;
}

static bool is_same_line(const Frame *a, const Frame *b) {
    return a && b && a->function == b->function && a->line == b->line;
}

/* A standard container takes a new chunk once in so many entries, at several sites. Those agree on
 * a count, but all are of one line, which makes far more calls at another. */
static bool counts_chunks(const Work *work, const SiteNames *names, const GArray *regulars,
                          double count) {
    const Frame *line = NULL;
    FOR_EACH_VALUE (Regular, regular, regulars) {
        if (!agrees(work, regular, count)) continue;
        const Frame *maker = maker_of(work, names, regular);
        if (!is_same_line(maker, line ?: maker)) return false;
        line = maker;
    }
    FOR_EACH_VALUE (Regular, regular, regulars)
        if (!is_few_times(regular->calls, count) &&
            is_same_line(maker_of(work, names, regular), line))
            return true;
    return false;
}

static bool keeps_its_blocks(const Work *work, const Regular *regular) {
    const Account *account = &AT(Account, work->history->accounts, regular->account);
    return (double)MAX(account->at_peak.blocks, account->now.live.blocks) / BLOCK_UNIT >
           regular->calls / 2;
}

/* Folded calls are known only by the span that they fell in. So where some of the sites that
 * agree keep their blocks, those alone tell when each pass was. */
static double *passes_by_bucket(const Work *work, const guint *firsts, const GArray *regulars,
                                double count) {
    bool any_keeps = false;
    FOR_EACH_VALUE (Regular, regular, regulars)
        any_keeps |= agrees(work, regular, count) && keeps_its_blocks(work, regular);
    g_autofree bool *counts_passes = g_new0(bool, work->history->accounts->len);
    guint sites = 0;
    FOR_EACH_VALUE (Regular, regular, regulars)
        sites += counts_passes[regular->account] =
            agrees(work, regular, count) && (!any_keeps || keeps_its_blocks(work, regular));
    for (guint i = 0; i < work->history->accounts->len; i++)
        counts_passes[i] = counts_passes[firsts[i]];
    double *by_bucket = work_calls_of(work, counts_passes);
    for (int i = 0; i <= work->whole.end; i++) by_bucket[i] /= sites;
    return by_bucket;
}

Passes passes_of(const Work *work, const SiteNames *names, Span loop) {
    if (work->history->sample_interval) return (Passes){0};
    g_autofree guint *firsts = first_accounts(work->history->accounts);
    g_autoptr(GArray) regulars = regulars_of(work, firsts, loop);
    Candidate found = outermost(work, names, regulars);
    /* Without a line of the user's, they may be those of a collector or a timer. */
    if (!found.line || found.line->flags & IS_INSTALLED ||
        counts_chunks(work, names, regulars, found.count))
        return (Passes){0};
    return (Passes){found.count, found.line, passes_by_bucket(work, firsts, regulars, found.count)};
}
