#include "report/verdict/curve.h"

#include "report/verdict/phases.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Without marks a cell holds at least this many calls, so that it is more than one step of a pass.
 */
enum { LEAST_CALLS_IN_CELL = 4 };
/* So many cells may hold a pause, or a lump of calls, that is no part of the loop's own pace. */
enum { ONE_OFFS = 4, ONE_OFF_FACTOR = 3 };
/* A block counts as old by this share of the loop at the latest, so that the rest stays in view. */
#define OLDEST_AGE 0.5
/* Deaths that sum to less than this share of what a curve gains cannot hide that gain. */
#define HARMLESS_CHURN (1.0 / 32)
/* A teardown lies within this share of the loop's end. */
#define TEARDOWN_SHARE (1.0 / 8)
/* Growth takes no step of this many times all that came before it: a buffer only doubles. */
#define LAST_PASS_STEP 4

/* ---- The axis ---- */

/* Sets `out` to `values` from 0, with the few steps cut short that are far longer than all others.
 */
static void cut_one_offs(double *out, const double *values, int last) {
    double steps[MOST_CELLS], sorted[MOST_CELLS];
    for (int i = 0; i < last; i++) sorted[i] = steps[i] = values[i + 1] - values[i];
    qsort(sorted, last, sizeof *sorted, compare_doubles);
    double longest = last > 2 * ONE_OFFS ? ONE_OFF_FACTOR * sorted[last - 1 - ONE_OFFS] : INFINITY;
    out[0] = 0;
    for (int i = 0; i < last; i++) out[i + 1] = out[i] + fmin(steps[i], longest);
}

typedef double Clock(const Work *, Span);

/* A JIT compiler's bursts of calls would crowd the program's own work off a clock of calls. */
static Clock *clock_of(const Work *work, const Phase *phase) {
    if (phase->label) return work_marks;
    if (phase->cpu > 0) return work_cpu;
    if (phase->is_timed) return work_seconds;
    return meets_new_code(work, phase->span) && work_busy(work, phase->span) >= MOST_CELLS
               ? work_busy
               : work_calls;
}

Axis axis_of(const Work *work, const Phase *loop, Span all_loops) {
    Span span = loop->span;
    Axis axis = {.by_marks = loop->label,
                 .too_short = loop->kind == PHASE_TOO_SHORT,
                 .has_own_marks = work->history->makes_marks,
                 .phase = loop,
                 .span = span,
                 .cell_of = g_malloc0(span.end + 1),
                 .all_loops = {MIN(all_loops.start, span.start), MAX(all_loops.end, span.end)}};
    Clock *clock = clock_of(work, loop);
    bool is_in_seconds = clock == work_cpu || clock == work_seconds;
    double least = clock == work_calls ? LEAST_CALLS_IN_CELL : is_in_seconds ? DBL_MIN : 1;
    double width = fmax(clock(work, span) / MOST_CELLS, least);
    for (int i = span.start, point = 0; i <= span.end; i++) {
        const Bucket *bucket = &work->buckets[i];
        double x = clock(work, (Span){span.start, i});
        axis.cell_of[i] = point;
        bool is_due = point && (bucket->label || !axis.by_marks) && point < MOST_CELLS &&
                      floor(x / width) > floor(axis.x[point - 1] / width);
        if (point && !is_due && i < span.end) continue;
        axis.x[point] = x, axis.time[point] = bucket->end, axis.marks[point] = bucket->marks;
        axis.last = point++;
    }
    cut_one_offs(axis.seconds, axis.time, axis.last);
    if (!axis.by_marks) cut_one_offs(axis.x, axis.x, axis.last);
    return axis;
}

void axis_add_passes(Axis *axis, const double *by_bucket) {
    for (int i = axis->span.start; i <= axis->span.end; i++)
        axis->passes[axis->cell_of[i]] = by_bucket[i];
}

void axis_clear(Axis *axis) { g_clear_pointer(&axis->cell_of, g_free); }

/* ---- Curves ---- */

double largest_fall(const double *levels, int first, int last) {
    double top = levels[first], fall = 0;
    for (int i = first; i <= last; i++) {
        top = MAX(top, levels[i]);
        fall = MAX(fall, top - levels[i]);
    }
    return fall;
}

static int teardown_start(int last) { return last - MAX(1, (int)(last * TEARDOWN_SHARE)); }

/* A final fall that is unlike any before it is the program cleaning up. */
static void cut_teardown(Line *line) {
    if (line->last < 3) return;
    int top = teardown_start(line->last);
    for (int i = top; i <= line->last; i++)
        if (line->level[i] >= line->level[top]) top = i;
    if (line->level[top] - line->level[line->last] > 2 * largest_fall(line->level, top / 4, top))
        line->last = top;
}

/* A last step that dwarfs all before it is the pass that was under way, whose blocks die too late
 * to show as young. */
static void cut_last_pass(Line *line) {
    if (line->last < 3) return;
    double least = INFINITY, most = -INFINITY;
    for (int i = 0; i < line->last; i++)
        least = fmin(least, line->level[i]), most = fmax(most, line->level[i]);
    if (line->level[line->last] - most > LAST_PASS_STEP * (most - least)) line->last--;
}

/* Turns a line of changes into one of levels. */
static void sum_up(Line *line) {
    for (int i = 1; i <= line->last; i++)
        line->level[i] += line->level[i - 1], line->blocks[i] += line->blocks[i - 1];
}

/* Adds to `curve->all` the account's change in each cell. */
static void add_changes(Curve *curve, const Axis *axis, const Account *account) {
    double unit = axis->handles ? BLOCK_UNIT : 1;
    Point held = {0};
    int64_t earlier_high = 0, at_start = 0;
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && (int)reader.point.index <= axis->all_loops.end;) {
        Point point = reader.point;
        if ((int)point.index <= axis->span.start) {
            bool in_loop = (int)point.index > axis->all_loops.start;
            earlier_high = in_loop ? MAX(earlier_high, point.level) : point.level;
            at_start = point.level;
        }
        if ((int)point.index <= axis->span.end) {
            int cell = axis->cell_of[point.index];
            curve->all.level[cell] += (double)(point.level - held.level) / unit;
            curve->all.blocks[cell] += (double)(point.blocks - held.blocks) / BLOCK_UNIT;
        }
        held = point;
    }
    curve->earlier_fall += (double)(earlier_high - at_start) / unit;
    curve->final_level += (double)held.level / unit;
}

/* Loops over the deaths of some accounts, up to the end of an axis. */
#define FOR_EACH_DEATH(death, axis, accounts)              \
    FOR_EACH (Account, account, accounts)                  \
        if (account->deaths)                               \
            FOR_EACH_VALUE (Death, death, account->deaths) \
                if (death->died <= (axis)->span.end)

/* The age, in cells, that these accounts' blocks die before if they die at all: the least that
 * leaves hardly more deaths in view than the oldest age would. */
static int usual_life(const Axis *axis, const GPtrArray *accounts, double gain) {
    double beyond[MOST_CELLS + 2] = {0}; /* what died at each age, and then at any greater one */
    FOR_EACH_DEATH(death, axis, accounts) {
        int born = axis->cell_of[death->born], died = axis->cell_of[death->died];
        if (born && died > born && died <= teardown_start(axis->last))
            beyond[died - born - 1] += death->level;
    }
    for (int age = axis->last; age >= 0; age--)
        beyond[age] = fmax(beyond[age], 0) + beyond[age + 1];
    double allowed = 2 * beyond[(int)(axis->last * OLDEST_AGE)] + HARMLESS_CHURN * fmax(gain, 0);
    int age = 0;
    while (beyond[age] > allowed) age++;
    return age;
}

/* `old` holds the changes of all blocks. A death that comes young is moved back to the block's
 * birth, so that neither shows. A later one is moved back by the line's age, as the whole line is.
 */
static void keep_old(Line *old, const Axis *axis, const GPtrArray *accounts) {
    FOR_EACH_DEATH(death, axis, accounts) {
        int died = axis->cell_of[death->died];
        int shown = MAX(axis->cell_of[death->born], died - old->age);
        old->level[died] += death->level, old->blocks[died] += death->blocks;
        old->level[shown] -= death->level, old->blocks[shown] -= death->blocks;
    }
    old->last -= old->age;
}

void curve_of(Curve *curve, const Axis *axis, const GPtrArray *accounts) {
    *curve = (Curve){.all.last = axis->last};
    double spread = 0, allocated = 0;
    FOR_EACH (Account, account, accounts) {
        add_changes(curve, axis, account);
        spread += account->spread, allocated += (double)account->now.allocated_bytes;
        curve->estimated += (double)account->most_estimated;
    }
    curve->quantum = spread > 0 ? spread / allocated : 0;
    curve->old = curve->all;
    sum_up(&curve->all);
    cut_teardown(&curve->all);

    const Line *all = &curve->all;
    curve->old.age = usual_life(axis, accounts, all->level[all->last] - all->level[all->last / 2]);
    if (curve->old.age) keep_old(&curve->old, axis, accounts);
    sum_up(&curve->old);
    cut_teardown(&curve->old);
    cut_last_pass(&curve->old);
}

void curve_of_levels(Curve *curve, const Axis *axis, const double *levels) {
    *curve = (Curve){.all.last = axis->last};
    double least = INFINITY;
    for (int i = 0; i <= axis->last; i++) least = fmin(least, levels[i]);
    for (int i = 0; i <= axis->last; i++) curve->all.level[i] = levels[i] - least;
    cut_teardown(&curve->all);
    curve->old = curve->all;
}

Line line_part(const Axis *axis, const Line *whole, const Account *account) {
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, (void *)account);
    Curve curve = {.all = {axis->last, whole->age}};
    add_changes(&curve, axis, account);
    keep_old(&curve.all, axis, one);
    sum_up(&curve.all);
    curve.all.last = whole->last;
    return curve.all;
}
