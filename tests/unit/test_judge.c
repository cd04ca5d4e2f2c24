/* Verdicts on seeded, simulated curves whose truth is known. */
#include "unit.h"

#include "verdict/judge.h"

#include <math.h>

enum { SEEDS = 300, ENTRIES = 256 };

typedef struct {
    GRand *random;
    int cells, period, phase;
    double rate, base;
    double entries[ENTRIES];
} Draw;

typedef double Shape(Draw *draw, int x);

static double noise(Draw *draw, double height) { return g_rand_double(draw->random) * height; }
static int tooth(const Draw *draw, int x) { return (x + draw->phase) % draw->period; }

static double steady(Draw *d, int x) { return d->base + d->rate * x; }
static double noisy(Draw *d, int x) { return steady(d, x) + noise(d, 2 * d->rate); }
static double bursts(Draw *d, int x) { return steady(d, x - tooth(d, x) + d->period); }
static double under_sawtooth(Draw *d, int x) { return steady(d, x) + 2 * d->rate * tooth(d, x); }
static double after_warm_up(Draw *d, int x) { return steady(d, x + 50 * MIN(x, d->cells / 5)); }

static double flat(Draw *d, int x) { return d->base + 0 * x; }
static double warm_up(Draw *d, int x) { return steady(d, MIN(x, d->cells / 3)); }
static double sawtooth(Draw *d, int x) { return steady(d, tooth(d, x)); }
static double one_step(Draw *d, int x) { return steady(d, 100 * (x > d->cells - d->period)); }
static double two_steps(Draw *d, int x) { return one_step(d, x) + one_step(d, x + d->cells / 4); }
static double full_cache(Draw *d, int x) { return 20 * warm_up(d, x) + noise(d, 20 * d->rate); }
static double saturating(Draw *d, int x) { return d->base + d->rate * -expm1(-5.0 * x / d->cells); }

/* Each iteration replaces a few entries with others of random size, so the level wanders. */
static double wandering_cache(Draw *d, int x) {
    for (int i = 0; i < (x ? 4 * d->period : 20 * ENTRIES); i++)
        d->entries[g_rand_int_range(d->random, 0, ENTRIES)] = noise(d, d->rate);
    double level = d->base;
    for (int i = 0; i < ENTRIES; i++) level += d->entries[i];
    return level;
}

/* A few blocks of very unequal sizes are in flight, and many are replaced in each iteration. */
static double in_flight(Draw *d, int x) {
    for (int i = 0; i < (x ? 8 * d->period : 20 * ENTRIES); i++)
        d->entries[g_rand_int_range(d->random, 0, 100)] = exp2(noise(d, 13));
    double level = 0;
    for (int i = 0; i < ENTRIES; i++) level += d->entries[i];
    return level;
}

/* How many of the seeded curves are `growing`, at a rate within `tolerance` of the truth. */
static int count_growing(Shape *shape, double tolerance) {
    int count = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Draw draw = {random, .cells = g_rand_int_range(random, 30, LOOP_CELLS + 1)};
        draw.period = g_rand_int_range(random, 2, draw.cells / 7);
        draw.phase = g_rand_int_range(random, 0, draw.period);
        draw.rate = round(exp(g_rand_double_range(random, 2, 16)));
        draw.base = seed % 2 ? draw.rate * g_rand_int_range(random, 0, 5000) : 0;
        Axis axis = {.count = draw.cells, .by_marks = true};
        Curve curve = {0};
        for (int x = 0; x < draw.cells; x++) {
            axis.x[x] = axis.active[x] = x;
            curve.floor[x] = shape(&draw, x);
        }
        Judgement judgement = judge(&axis, &curve);
        double rate = slope_of(&axis, &curve, &judgement).per_x;
        count += judgement.verdict == VERDICT_GROWING && fabs(rate / draw.rate - 1) <= tolerance;
    }
    return count;
}

#define GROWS(shape, least) \
    TEST(shape##_grows) { assert_in_range(count_growing(shape, 0.1), least, SEEDS); }
#define IS_BOUNDED(shape, most) \
    TEST(shape##_is_bounded) { assert_in_range(count_growing(shape, INFINITY), 0, most); }

GROWS(steady, SEEDS)
GROWS(after_warm_up, SEEDS)
GROWS(bursts, SEEDS * 99 / 100)
GROWS(noisy, SEEDS * 99 / 100)
GROWS(under_sawtooth, SEEDS * 98 / 100)
IS_BOUNDED(flat, 0)
IS_BOUNDED(warm_up, 0)
IS_BOUNDED(sawtooth, 0)
IS_BOUNDED(one_step, 0)
IS_BOUNDED(two_steps, 0)
IS_BOUNDED(saturating, 0)
IS_BOUNDED(full_cache, SEEDS / 100)
IS_BOUNDED(wandering_cache, SEEDS / 100)
IS_BOUNDED(in_flight, 0)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_grows),
        cmocka_unit_test(after_warm_up_grows),
        cmocka_unit_test(bursts_grows),
        cmocka_unit_test(noisy_grows),
        cmocka_unit_test(under_sawtooth_grows),
        cmocka_unit_test(flat_is_bounded),
        cmocka_unit_test(warm_up_is_bounded),
        cmocka_unit_test(sawtooth_is_bounded),
        cmocka_unit_test(one_step_is_bounded),
        cmocka_unit_test(two_steps_is_bounded),
        cmocka_unit_test(saturating_is_bounded),
        cmocka_unit_test(full_cache_is_bounded),
        cmocka_unit_test(wandering_cache_is_bounded),
        cmocka_unit_test(in_flight_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
