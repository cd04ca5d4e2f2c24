#include "report/verdict/judge.h"

#include <math.h>

/* tests/unit/test_histories.c holds these thresholds to their error rates. */

/* A rise is sizeable if it is this share of all that the curve keeps. */
#define SIZEABLE_SHARE (1.0 / 6)
/* A level that wanders seldom rises by this many times its largest fall. A full cache wanders by a
 * small part of its size, so a rise that is not sizeable needs more. */
#define CLEAR_OF_FALLS 3
#define SMALL_CLEAR_OF_FALLS 6
/* Under that, but over this, a sizeable rise is a doubt. */
#define ABOVE_FALLS 1.5
/* Young blocks, as in a queue, wander far more than old ones. */
#define YOUNG_CLEAR_OF_FALLS 8
/* So many deep falls are a sawtooth or jitter, whose troughs can be trusted, and no wandering. */
enum { MANY_FALLS = 6 };
/* One or two steps are set-up that came late. So many more make a trend. */
enum { FEW_STEPS = 3, MANY_STEPS = 8 };
/* For growth to have stopped, so many steps must be overdue: at random, that happens once in
 * 100,000 times. */
enum { OVERDUE_STEPS = 12 };
/* A quarter that gains less than this share of the one before it is slower. At the second share,
 * all that is still to come is about as much as that quarter gained. */
#define SLOWER 0.85
#define LEVELLING 0.55
/* Bad luck is taken to reach this many standard deviations before growth is called bounded. */
#define SURE_DEVIATIONS 3
/* Like steps, and like paces, differ by at most this factor. */
#define ALIKE 1.6
/* A buffer that should have been resized again by this margin has stopped filling. */
#define OVERFULL 1.15

static bool is_sizeable(const Measures *m) { return m->rise >= SIZEABLE_SHARE * m->size; }
static bool are_alike(double a, double b) { return fmax(a, b) < ALIKE * fmin(a, b); }
static double stillness(const Measures *m) { return 1 - m->steps.end; }

static bool has_many_steps(const Measures *m) {
    return m->late_steps >= MIN(MANY_STEPS, m->cells - m->cells / 4);
}

/* How many of the eighths from `first` on gained a fair part of what the others did. The largest is
 * left out of that measure, as it may hold a step of another kind. */
static int rising_eighths(const Measures *m, int first) {
    double sum = 0, largest = 0;
    for (int n = first; n < 8; n++) sum += m->eighths[n], largest = fmax(largest, m->eighths[n]);
    int count = 0;
    for (int n = first; n < 8; n++) count += m->eighths[n] > (sum - largest) / (7 - first) / 4;
    return count;
}

/* ---- Is it more than noise? ---- */

static bool troughs_climb(const Measures *m) {
    return m->deep_falls >= MANY_FALLS && m->cells >= 2 * MANY_STEPS && rising_eighths(m, 1) == 7 &&
           m->shift > m->fall / 2 && (is_sizeable(m) || m->rise > m->fall);
}

static bool is_clear_of_noise(const Measures *m) {
    return m->rise > (is_sizeable(m) ? CLEAR_OF_FALLS : SMALL_CLEAR_OF_FALLS) * m->fall ||
           troughs_climb(m);
}

/* ---- Does it go on? ---- */

static bool has_paused(const Measures *m) {
    return stillness(m) > fmax(2 * m->steps.longest_gap, STOPPED_SHARE / 2);
}

static bool has_stopped(const Measures *m) {
    double overdue = stillness(m) * (m->steps.count - 1) / (m->steps.end - m->steps.start);
    return has_paused(m) && stillness(m) >= STOPPED_SHARE && overdue >= OVERDUE_STEPS;
}

/* Whether the last two quarters were both slower, even if the last was unlucky. */
static bool is_slowing(const Measures *m) {
    return m->quarters[2] < SLOWER * m->quarters[1] &&
           m->quarters[3] + m->unevenness < SLOWER * m->quarters[2];
}

/* The last quarter against the one before it, or against the second, which tells more where steps
 * are few. */
static bool is_levelling(const Measures *m) {
    double last = m->quarters[3] + SURE_DEVIATIONS * m->unevenness;
    return m->quarters[3] < LEVELLING * m->quarters[2] + m->unevenness &&
           (last < LEVELLING * m->quarters[2] || last < LEVELLING * LEVELLING * m->quarters[1]);
}

/* Whatever came before, it ends on a steady pace of its own. */
static bool ends_steady(const Measures *m) {
    return m->streak >= MANY_STEPS && m->eighths[7] >= SLOWER * m->eighths[6];
}

static bool rises_throughout(const Measures *m) {
    return has_many_steps(m) && (m->cells < MANY_STEPS || rising_eighths(m, 4) >= 3);
}

/* Like steps at like intervals, from early on, with the next not overdue. */
static bool comes_in_bursts(const Measures *m) {
    double cell = 0.5 / m->cells, gap = m->steps.longest_gap + cell;
    return m->steps.count > FEW_STEPS - (m->quarters[0] > 0) &&
           m->steps.longest_gap < ALIKE * m->steps.shortest_gap + cell &&
           are_alike(m->steps.smallest, m->steps.largest) && m->steps.start <= 1.0 / 8 + gap &&
           stillness(m) <= gap;
}

/* Resizes come ever further apart, and each leaves room for long. */
static bool may_be_filling(const Measures *m) {
    return m->resizes.count >= 2 && m->resizes.used <= OVERFULL && m->fall < m->resizes.room / 4 &&
           m->steps.end >= 3.0 / 8 && m->resizes.room >= m->steps.largest &&
           !are_alike(m->steps.smallest, m->steps.largest);
}

static bool is_filling(const Measures *m) {
    const double *earlier = m->resizes.earlier_paces;
    return may_be_filling(m) && m->resizes.count >= 4 && m->resizes.filled >= MINOR_SHARE &&
           are_alike(m->resizes.pace, earlier[0]) &&
           are_alike(sqrt(m->resizes.pace), sqrt(earlier[1]));
}

/* ---- The verdict ---- */

static Judgement doubt(const char *why, bool is_steady) {
    return (Judgement){VERDICT_INCONCLUSIVE, why, is_steady};
}

static Judgement decide(const Measures *m) {
    const Judgement bounded = {VERDICT_BOUNDED}, growing = {VERDICT_GROWING, .is_steady = true};
    if (is_filling(m)) return (Judgement){VERDICT_GROWING, .filling = m->resizes.pace};
    if (may_be_filling(m) && m->steps.count < MANY_STEPS && !m->resizes.adds_blocks)
        return doubt("it was resized only a few times", false);
    if (m->rise <= 0 || m->steps.count < FEW_STEPS || has_stopped(m)) return bounded;
    if (is_levelling(m) && !ends_steady(m)) return bounded;
    if (!is_clear_of_noise(m))
        return is_sizeable(m) && fmin(m->rise, m->shift) > ABOVE_FALLS * m->fall
                   ? doubt("its rise is small beside its swings", false)
                   : bounded;
    bool often = m->steps.count >= MANY_STEPS && is_sizeable(m);
    if (has_paused(m)) return doubt("it stopped rising only shortly before the end", often);
    if ((is_slowing(m) || is_levelling(m)) && ends_steady(m))
        return doubt("it slowed down, but still rises", true);
    if (is_slowing(m)) return doubt("it is slowing down, and may level off", often);
    if (rises_throughout(m) || comes_in_bursts(m)) return growing;
    if (m->streak >= MANY_STEPS) return doubt("it began to rise late", true);
    return doubt("it rose in only a few steps", often);
}

/* The rate is taken over the second half, or over more where warm-up is surely over by then. */
static void choose_points(Judgement *out, const Axis *axis, const Curve *curve, const Measures *m) {
    const Line *line = judged_line(curve, out);
    double later = m->rise / 2;
    bool agrees = fabs(m->quarters[1] - later) <= (1 - SLOWER) * later + m->unevenness;
    out->first = point_at(axis, line, agrees || curve->quantum > 0 ? 0.25 : 0.5);
    out->last = line->last;
    if (curve->quantum > 0) return;
    if (m->late_steps < MANY_STEPS && m->steps.count >= FEW_STEPS && comes_in_bursts(m))
        out->first = m->steps.first, out->last = m->steps.last;
    else if (out->is_steady && is_slowing(m))
        out->first = point_at(axis, line, 0.75);
    else if (out->is_steady)
        out->first = MAX(out->first, growth_start(axis, line));
}

static Measures measures_of(const Axis *axis, const Curve *curve, const Line *line) {
    Measures m = measure(axis, line);
    m.fall = fmax(m.fall, curve->earlier_fall);
    return m;
}

/* Blocks can all die young while ever more are alive, as in a queue whose reader falls behind. */
static bool young_blocks_pile_up(const Measures *m) {
    double gain = m->quarters[1] + m->rise;
    return is_sizeable(m) &&
           (gain > YOUNG_CLEAR_OF_FALLS * m->fall || (gain > m->size / 2 && troughs_climb(m)));
}

/* Old blocks also seem to gain when lives get longer. A leak has to show in the whole level too,
 * unless that swings enough to hide it. */
static bool belies(const Measures *all, const Measures *old) {
    return all->shift + all->fall < old->shift / 2;
}

Judgement judge(const Axis *axis, const Curve *curve) {
    Measures m = measures_of(axis, curve, &curve->old);
    Judgement out = decide(&m);
    if (curve->old.age) {
        Measures all = measures_of(axis, curve, &curve->all);
        if (belies(&all, &m)) out = (Judgement){VERDICT_BOUNDED};
        Judgement second = young_blocks_pile_up(&all) ? decide(&all) : out;
        if (second.verdict > out.verdict) out = second, out.by_all = true, m = all;
    }
    /* A stall can make a brief loop seem long. Its few cells could not show a trend. */
    bool is_coarse = !axis->by_marks && axis->last < MANY_STEPS && out.verdict == VERDICT_BOUNDED;
    if (axis->too_short || is_coarse)
        out = m.rise > m.fall ? doubt("the run is too short", false) : (Judgement){VERDICT_BOUNDED};
    if (!m.cells) return out;

    const Line *line = judged_line(curve, &out);
    double half = axis->x[axis->last] / 2;
    out.gain = out.filling > 0 ? out.filling * half : m.rise * 2 * half / axis->x[line->last];
    out.fall = m.fall, out.whole_fall = largest_fall(curve->all.level, 0, curve->all.last);
    out.steps = m.late_steps;
    choose_points(&out, axis, curve, &m);
    return out;
}

Judgement judge_accounts(const Axis *axis, const GPtrArray *accounts) {
    Curve curve;
    curve_of(&curve, axis, accounts);
    return judge(axis, &curve);
}

Slope rate_of(const Axis *axis, const Curve *curve, const Judgement *judgement) {
    Slope slope = slope_between(axis, judged_line(curve, judgement), curve->quantum,
                                judgement->first, judgement->last);
    if (judgement->filling > 0 && curve->quantum == 0) slope.per_x = judgement->filling;
    /* Steps that are few or far back can leave no slope between the points. */
    if (slope.per_x <= 0) slope.per_x = 2 * judgement->gain / axis->x[axis->last];
    return slope;
}
