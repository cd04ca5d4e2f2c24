#include "report/verdict/resident_check.h"

#include "base/domain_names.h"

#include <math.h>
#include <stdlib.h>

/* What malloc adds to a block, on average, by its header and by rounding. */
enum { BLOCK_OVERHEAD = 16 };
/* The kernel's counters, stacks and stdio's buffers move by less than this. */
enum { NOISE = 256 << 10 };
/* Memory that is taken in smaller steps explains its pages whenever they are touched. */
enum { LARGE_STEP = 1 << 20 };
/* A rise matters if it adds these shares to resident memory in half a loop. The first is for a
 * steady one. The second is for a steady one that untouched memory could still absorb, as in the
 * code cache of a JIT compiler that is nearly warm. The third is for any other. */
#define STEADY_SHARE 0.002
#define ABSORBED_SHARE 0.02
#define UNSTEADY_SHARE 0.05
/* And in a small process, if it adds so many bytes. */
enum { LEAST_STEADY = 512 << 10, LEAST_UNSTEADY = 4 << 20 };
/* A rise is not steady if this share of it came in so few steps. */
enum { FEW_STEPS = 4 };
#define FEW_STEPS_SHARE (2.0 / 3)
/* Less than this share of a resident rate is the error of the findings that explain the rest. */
#define LEFT_OVER_SHARE (1.0 / 4)

static double heap_in_use(const ResidentPoint *point) {
    return (double)point->from_malloc.bytes +
           BLOCK_OVERHEAD * (double)point->from_malloc.blocks / BLOCK_UNIT;
}

static double in_ledger(const ResidentPoint *point) {
    return heap_in_use(point) + point->mapped + point->shared;
}

/* The most that the ledger and the allocator could have resident. After an attach the allocator
 * explains nothing, as the program may call it through an address that it took earlier. */
static double capacity(const History *history, const ResidentPoint *point) {
    return fmax(history->was_attached ? 0 : point->allocator_mapped, heap_in_use(point)) +
           point->mapped + point->shared;
}

/* The last sample by each point of the axis. Returns false if there is none. */
static bool sample_axis(const History *history, const Axis *axis, const ResidentPoint **samples) {
    const ResidentPoint *last = NULL;
    int point = 0;
    FOR_EACH_VALUE (ResidentPoint, sample, history->resident) {
        if (sample->charged <= 0) continue;
        while (last && point <= axis->last && axis->time[point] < sample->time)
            samples[point++] = last;
        last = sample;
    }
    while (last && point <= axis->last) samples[point++] = last;
    return last;
}

/* Resident memory less capacity. A large step of capacity counts only if most of it was touched at
 * once. So what is touched later shows as a rise, however often more is reserved. */
static void unexplained_levels(const History *history, const ResidentPoint **samples, int last,
                               double *levels) {
    double untouched = 0;
    for (int i = 0; i <= last; i++) {
        const ResidentPoint *now = samples[i], *before = samples[MAX(i - 1, 0)];
        double step = capacity(history, now) - capacity(history, before),
               asked = in_ledger(now) - in_ledger(before);
        double touched = fmax(samples[MIN(i + 1, last)]->charged - before->charged, 0);
        double taken = fmin(step, asked);
        if (taken - touched > LARGE_STEP)
            untouched += touched < taken / 2 ? taken : taken - touched;
        if (step < 0) untouched = fmax(untouched + step, 0);
        levels[i] = now->charged - capacity(history, now) + untouched;
    }
}

static Finding *judge_levels(const Axis *axis, const double *levels, ProcessName process,
                             Judgement *judgement) {
    Curve curve;
    curve_of_levels(&curve, axis, levels);
    *judgement = judge(axis, &curve);
    if (judgement->verdict == VERDICT_BOUNDED || judgement->gain < NOISE) return NULL;
    Finding *finding = finding_on_axis(axis, &curve, judgement, process);
    if (!finding) return NULL;
    finding->domain = g_intern_static_string(RESIDENT);
    finding->handles = false;
    if (axis->phase->cpu <= 0) return finding;
    /* On a clock of CPU time, a brief filling may be most of a phase that then only waits. */
    int end = axis->last;
    while (end > 1 && levels[end - 1] > levels[axis->last] - NOISE) end--;
    finding->evidence.phase.end = axis->time[end];
    return finding;
}

/* Pages are touched here and there all the time, so the count of steps tells little. An allocator
 * that follows its load's peaks gains nearly all in a few. */
static bool is_steady(const Judgement *judgement, const double *levels) {
    double steps[MOST_CELLS] = {0}, kept = INFINITY, all = 0, largest = 0;
    for (int i = judgement->last; i > judgement->first; i--) {
        kept = fmin(kept, levels[i]);
        all += steps[i - 1] = fmax(kept - levels[i - 1], 0);
    }
    qsort(steps, MOST_CELLS, sizeof *steps, compare_doubles);
    for (int i = 1; i <= FEW_STEPS; i++) largest += steps[MOST_CELLS - i];
    return (judgement->verdict == VERDICT_GROWING || judgement->is_steady) &&
           largest < FEW_STEPS_SHARE * all;
}

static bool matters(const History *history, const Judgement *judgement, const double *levels,
                    const ResidentPoint *end) {
    if (!is_steady(judgement, levels))
        return judgement->gain >= fmax(UNSTEADY_SHARE * end->charged, LEAST_UNSTEADY);
    double share = end->charged < capacity(history, end) ? ABSORBED_SHARE : STEADY_SHARE;
    return judgement->gain >= fmax(share * end->charged, LEAST_STEADY);
}

static void scale(Finding *finding, double share) {
    finding->growth.per_second *= share, finding->growth.per_iteration *= share;
    finding->growth.per_pass *= share, finding->growth.per_working_second *= share;
    AT(Share, finding->shares, 0).growth = finding->growth;
}

/* ---- Copies and fragments ---- */

/* They are large from this share of their process on, but not under so many bytes. A worker's
 * copies count from less, as each worker has them again. */
#define LARGE_SHARE 0.2
enum { LARGE_FRAGMENTS = 32 << 20, LARGE_COPIES = 16 << 20 };
#define LARGE_COPIES_SHARE 0.05

static double page_level(const History *history, enum domain_row row, const ResidentPoint *point,
                         double time) {
    return row == ROW_COPIED ? history_pages_at(history, time).copied
                             : history_fragments(history, point);
}

static bool is_large(enum domain_row row, double level, const ResidentPoint *point) {
    return level >= (row == ROW_COPIED ? fmax(LARGE_COPIES, LARGE_COPIES_SHARE * point->charged)
                                       : fmax(LARGE_FRAGMENTS, LARGE_SHARE * point->charged));
}

static Finding *judge_pages(const History *history, const Axis *axis, const ResidentPoint **samples,
                            enum domain_row row, ProcessName process) {
    double levels[MOST_CELLS + 1];
    for (int i = 0; i <= axis->last; i++)
        levels[i] = page_level(history, row, samples[i], axis->time[i]);
    Judgement judgement;
    Finding *finding = judge_levels(axis, levels, process, &judgement);
    if (!finding) return NULL;
    int last = MIN(judgement.last, axis->last);
    /* Blocks that are freed add to the fragments, but take no more memory. */
    bool takes_more =
        row == ROW_COPIED ||
        samples[last]->charged - samples[judgement.first]->charged > judgement.gain / 2;
    if (!takes_more || !is_large(row, levels[last], samples[last]) ||
        !is_steady(&judgement, levels) || judgement.gain < UNSTEADY_SHARE * levels[last])
        return finding_free(finding), NULL;
    finding->domain = g_intern_static_string(domain_rows[row].name);
    finding->growth.live = levels[last], scale(finding, 1);
    return finding;
}

static Finding *standing_pages(const History *history, const Phase *work, enum domain_row row,
                               ProcessName process) {
    ResidentPoint end = history_resident_at(history, work->end);
    double level = page_level(history, row, &end, work->end);
    /* What is free only between two iterations is no fragment. */
    FOR_EACH_VALUE (ResidentPoint, point, history->resident)
        if (row == ROW_FRAGMENTS && point->total > 0 &&
            point->time >= work->end - MINOR_SHARE * phase_seconds(work) &&
            point->time <= work->end)
            level = fmin(level, history_fragments(history, point));
    if (!is_large(row, level, &end)) return NULL;
    Growth growth = {.per_iteration = NAN,
                     .blocks_per_iteration = NAN,
                     .per_pass = NAN,
                     .live = level,
                     .kept = level};
    Finding *finding = finding_new(
        (Finding){.evidence = {VERDICT_INCONCLUSIVE, "it does not rise steadily", .phase = *work},
                  .domain = g_intern_static_string(domain_rows[row].name),
                  .device = -1,
                  .stack = stack_intern(NULL, 0),
                  .growth = growth,
                  .start = work->start,
                  .end = work->end});
    APPEND(Share, finding->shares, process, growth, work->start, work->end);
    return finding;
}

void resident_check_standing(ResidentCheck *check, const History *history, const Phase *work,
                             ProcessName process) {
    if (!check->copied) check->copied = standing_pages(history, work, ROW_COPIED, process);
    if (!check->fragments) check->fragments = standing_pages(history, work, ROW_FRAGMENTS, process);
}

/* ---- All of it ---- */

ResidentCheck resident_check_of(const History *history, const Axis *axis, double explained,
                                ProcessName process) {
    const ResidentPoint *samples[MOST_CELLS + 1];
    if (!sample_axis(history, axis, samples)) return (ResidentCheck){0};
    double totals[MOST_CELLS + 1], levels[MOST_CELLS + 1];
    for (int i = 0; i <= axis->last; i++) totals[i] = samples[i]->charged;
    unexplained_levels(history, samples, axis->last, levels);
    Judgement whole, part;
    ResidentCheck resident_check = {judge_levels(axis, totals, process, &whole),
                                    judge_levels(axis, levels, process, &part),
                                    judge_pages(history, axis, samples, ROW_COPIED, process),
                                    judge_pages(history, axis, samples, ROW_FRAGMENTS, process)};
    const ResidentPoint *end = samples[MIN(MAX(part.last, whole.last), axis->last)];
    if (resident_check.total)
        resident_check.total->growth.live = end->charged, scale(resident_check.total, 1);
    Finding *finding = resident_check.unexplained;
    if (!finding) return resident_check;

    /* It also rises when capacity that was never touched is given back, and when a finding's blocks
     * are touched late. So resident memory itself must rise, by more than the findings do. */
    double rate = finding->growth.per_second,
           resident = resident_check.total ? resident_check.total->growth.per_second : rate;
    double left = fmin(rate, resident - explained);
    if (whole.gain + whole.fall < part.gain / 2 || left < LEFT_OVER_SHARE * resident ||
        !matters(history, &part, levels, end)) {
        g_clear_pointer(&resident_check.unexplained, finding_free);
        return resident_check;
    }
    finding->growth.live = end->charged;
    scale(finding, left / rate);
    return resident_check;
}

static double gain_of(const Finding *finding) {
    return finding ? finding->growth.per_second * (finding->end - finding->start) : 0;
}

static void keep_larger(Finding **kept, Finding *other) {
    if (!other) return;
    bool is_stronger = !*kept || (finding_strength(other) != finding_strength(*kept)
                                      ? finding_strength(other) > finding_strength(*kept)
                                      : gain_of(other) > gain_of(*kept));
    Finding *lesser = is_stronger ? *kept : other;
    if (is_stronger) *kept = other;
    if (lesser) finding_free(lesser);
}

void resident_check_merge(ResidentCheck *into, ResidentCheck from) {
    keep_larger(&into->total, from.total);
    keep_larger(&into->unexplained, from.unexplained);
    keep_larger(&into->copied, from.copied);
    keep_larger(&into->fragments, from.fragments);
}

void resident_check_clear(ResidentCheck *resident_check) {
    g_clear_pointer(&resident_check->total, finding_free);
    g_clear_pointer(&resident_check->unexplained, finding_free);
    g_clear_pointer(&resident_check->copied, finding_free);
    g_clear_pointer(&resident_check->fragments, finding_free);
}
