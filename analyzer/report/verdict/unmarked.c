#include "report/verdict/unmarked.h"

#include <math.h>

/* A phase is quiet where new sites appear this many times more slowly than in the whole run. */
#define QUIETER_BY 2
/* So that the three sites of a small program are not a third of its start-up each. */
#define FEW_SITES 64
/* More than a shutdown has. */
#define MANY_SITES 2000
/* Whatever the whole run's pace, one new site in this many calls is quiet, and in this few is not:
 * compilers make one in 30 to 300. A stray site or two in a bucket mean nothing. */
#define SURELY_QUIET_CALLS 4000
#define SURELY_NEW_CALLS 500
#define STRAY_SITES 2
/* A brief loop may be a part of start-up, unless it has only a few new sites. It is if it makes one
 * in CROWDED_CALLS; or if it is brief beside what came before, and not surely quiet. */
#define CROWDED_CALLS 100
#define BRIEF_SECONDS 1
#define BRIEF_SHARE 0.25
#define FEW_NEW_SITES 16
/* One of any length is, if it makes a new site in this few calls. It is quiet only for its waits.
 */
#define ALL_NEW_CALLS 10
/* A loop of this many buckets can spare its last, which it may share with what follows. */
enum { AMPLE_BUCKETS = 16 };
/* A quiet phase with less than this share of the largest one's weight is no loop. */
#define SLIGHT_BESIDE_LARGEST (1.0 / 8)
/* Nor is a part of a quiet phase that has less than this share of its calls and of its time. */
#define SLIGHT_PART (1.0 / 16)

bool runs_new_code(const Work *work, int bucket) {
    Span span = {bucket - 1, bucket};
    return work_new_sites(work, span) >
           fmax(STRAY_SITES, work_calls(work, span) / SURELY_NEW_CALLS);
}

bool keeps_meeting_new_code(const Work *work, Span loop) {
    Span late = {(loop.start + loop.end) / 2, loop.end};
    return work_new_sites(work, late) >
           fmax(FEW_NEW_SITES, work_calls(work, late) / SURELY_NEW_CALLS);
}

/* A bucket's weight, less what its new sites cost. It is positive if the bucket is quiet. */
static double quietness(const Work *work, int bucket) {
    Span span = {bucket - 1, bucket};
    double weight = work_weight(work, span), born = work_new_sites(work, span);
    double sites = fmax(fmax(work_new_sites(work, work->whole), FEW_SITES),
                        work_calls(work, work->whole) / SURELY_QUIET_CALLS);
    return weight - fmax(QUIETER_BY * born / sites, runs_new_code(work, bucket) ? 2 * weight : 0);
}

/* The span with the greatest sum of quietness, which goes to `most`. */
static Span quietest(const Work *work, Span within, double *most) {
    Span run = {within.start, within.start}, best = run;
    double sum = *most = 0;
    while (run.end < within.end) {
        sum += quietness(work, ++run.end);
        if (sum <= 0) run.start = run.end, sum = 0;
        if (sum > *most) best = run, *most = sum;
    }
    return best;
}

/* The heaviest quiet phase so far. */
typedef struct {
    double weight, calls;
    int end;
} Largest;

/* A wait for a compiler can outweigh the loop that follows it, but has fewer calls. */
static bool outworks(const Work *work, Span span, const Largest *largest) {
    return span.start >= largest->end && largest->end && work_calls(work, span) > largest->calls;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void find_quiet(const Work *work, Span within, Largest *largest, GArray *found) {
    double sum;
    Span span = quietest(work, within, &sum);
    bool is_light = sum < SLIGHT_BESIDE_LARGEST * largest->weight;
    if (sum <= 0 || (is_light && !outworks(work, within, largest))) return;
    bool has_work =
        work_calls(work, span) >= LEAST_CALLS && (!is_light || outworks(work, span, largest));
    if (has_work && sum > largest->weight)
        *largest = (Largest){sum, work_calls(work, span), span.end};
    find_quiet(work, (Span){within.start, span.start}, largest, found);
    if (has_work) g_array_append_val(found, span);
    find_quiet(work, (Span){span.end, within.end}, largest, found);
}

static bool is_slight(const Work *work, Span part, Span whole) {
    return work_calls(work, part) < LEAST_CALLS ||
           (work_calls(work, part) < SLIGHT_PART * work_calls(work, whole) &&
            work_seconds(work, part) < SLIGHT_PART * work_seconds(work, whole));
}

/* Whether nearly all the loop's calls are among the `done`. Its last bucket may hold the first
 * calls of the next loop, so those are forgiven if they are fewer than the loop's own. */
static bool is_over(const Work *work, Span loop, double done) {
    return done >= (1 - GOES_ON_SHARE) * work_calls(work, (Span){loop.start, loop.end - 1}) &&
           done >= work_calls(work, loop) - done;
}

/* The loop that begins at `start` ends when its calls came from sites that are done. */
static Span loop_from(const Work *work, int start, Span quiet) {
    g_autofree double *calls = work_by_account(work, (Span){start, quiet.end});
    g_autofree double *ending = g_new0(double, work->whole.end + 1);
    for (guint i = 0; i < work->history->accounts->len; i++) ending[work->last_call[i]] += calls[i];
    Span loop = {start, start};
    for (double done = 0; loop.end < quiet.end;) {
        done += ending[++loop.end];
        if (is_over(work, loop, done) && !is_slight(work, loop, quiet)) break;
    }
    return loop;
}

/* Without the idle buckets at either end. */
static Span while_working(const Work *work, Span span) {
    while (span.end > span.start && work_calls(work, (Span){span.end - 1, span.end}) <= 0)
        span.end--;
    while (span.start < span.end && work_calls(work, (Span){span.start, span.start + 1}) <= 0)
        span.start++;
    if (span.end - span.start >= AMPLE_BUCKETS) span.end--;
    return span;
}

GArray *unmarked_loops(const Work *work, Span span, double other_weight) {
    g_autoptr(GArray) phases = ARRAY_OF(Span);
    find_quiet(work, span, &(Largest){other_weight}, phases);
    GArray *loops = ARRAY_OF(Span);
    FOR_EACH_VALUE (Span, quiet, phases)
        for (Span loop = {quiet->start, quiet->start}; loop.end < quiet->end;) {
            loop = loop_from(work, loop.end, *quiet);
            Span working = while_working(work, loop);
            if (!is_slight(work, working, *quiet)) g_array_append_val(loops, working);
        }
    return loops;
}

static bool has_most_code_after(const Work *work, Span loop) {
    return work_new_sites(work, (Span){loop.end, work->whole.end}) >
           fmax(FEW_SITES, work->buckets[loop.end].sites);
}

/* Whether more new sites come after a loop than it has calls, as they do after one in an import. */
static bool start_up_goes_on_after(const Work *work, Span loop) {
    return work_new_sites(work, (Span){loop.end, work->whole.end}) >
           fmax(MANY_SITES, work_calls(work, loop));
}

bool is_part_of_start_up(const Work *work, Span loop) {
    int buckets = loop.end - loop.start;
    Span inside = {loop.start + buckets / 4, loop.end - buckets / 8};
    double before = work_seconds(work, (Span){0, loop.start});
    double seconds = work_seconds(work, loop);
    double calls_for_site = seconds < BRIEF_SHARE * before ? SURELY_QUIET_CALLS : CROWDED_CALLS;
    Span after = {loop.end, work->whole.end};
    bool precedes_most = (has_most_code_after(work, loop) || start_up_goes_on_after(work, loop)) &&
                         work_calls(work, after) > work_calls(work, loop) &&
                         seconds < BRIEF_SHARE * work_seconds(work, after);
    if (seconds < BRIEF_SECONDS && precedes_most) return true;
    if (work_new_sites(work, loop) > fmax(MANY_SITES, work_calls(work, loop) / ALL_NEW_CALLS))
        return true;
    return seconds < BRIEF_SECONDS &&
           work_new_sites(work, inside) >
               fmax(FEW_NEW_SITES, work_calls(work, loop) / calls_for_site);
}

bool comes_early_in_start_up(const Work *work, Span loop) {
    Span after = {loop.end, work->whole.end};
    return work_seconds(work, loop) < SLIGHT_PART * work_seconds(work, after) &&
           has_most_code_after(work, loop);
}

bool precedes_the_program(const Work *work, Span span) {
    return work_seconds(work, span) < work_seconds(work, (Span){span.end, work->whole.end}) &&
           has_most_code_after(work, span);
}

bool is_still_starting(const Work *work, Span span) {
    Span tail = {span.end, span.end};
    while (tail.start > span.start && work_calls(work, tail) < work_calls(work, span) / 4)
        tail.start--;
    return work_seconds(work, span) < BRIEF_SECONDS &&
           work_new_sites(work, tail) > fmax(FEW_NEW_SITES, work_calls(work, tail) / CROWDED_CALLS);
}
