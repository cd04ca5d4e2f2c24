/* From a simulated program to findings: roll-up, and the merging of workers. */
#include "unit.h"

#include "report/verdict/workers.h"
#include "simulation.h"

enum { ITERATIONS = 64 };

/* A site that keeps a block of `size` bytes in each of the first `until` iterations. */
typedef struct {
    const Stack *stack;
    uint64_t size;
    int until;
} Compactor;

typedef struct {
    Simulation *simulation;
    GArray *compactors;
} Run;

static int start(void **state) {
    *state = g_memdup2(&(Run){simulation_new(), ARRAY_OF(Compactor)}, sizeof(Run));
    return 0;
}

static int finish(void **state) {
    Run *run = *state;
    simulation_free(run->simulation);
    g_array_unref(run->compactors);
    g_free(run);
    return 0;
}

static void keeps(Run *run, const char *stack, uint64_t size, int until) {
    APPEND(Compactor, run->compactors, stack_of(stack), size, until);
}

/* An iteration takes a second. */
static GPtrArray *findings_in_loop(Run *run) {
    for (int i = 0; i < ITERATIONS; i++) {
        FOR_EACH_VALUE (Compactor, compactor, run->compactors)
            if (i < compactor->until) acquire(run->simulation, compactor->stack, compactor->size);
        mark(run->simulation, "step");
        wait_for(run->simulation, 1);
    }
    return findings_of(run->simulation);
}

static void assert_finding(const Finding *finding, const char *stack, double per_second) {
    assert_string_equal(names_in(finding->stack), stack);
    assert_int_equal(finding->verdict, VERDICT_GROWING);
    assert_float_equal(finding->growth.per_second, per_second, per_second / 100);
}

TEST(two_leaks_stay_apart_from_each_other_and_from_a_cache) {
    Run *run = *state;
    keeps(run, "fill_cache main", 1000000, ITERATIONS / 8);
    keeps(run, "log_request main", 100, ITERATIONS);
    keeps(run, "keep_frame main", 4096, ITERATIONS);
    keeps(run, "suppressed main", 9000, ITERATIONS);
    GPtrArray *findings = findings_in_loop(run);
    assert_int_equal(findings->len, 2);
    assert_finding(findings->pdata[0], "keep_frame main", 4096);
    assert_finding(findings->pdata[1], "log_request main", 100);
    const Verdicts *verdicts = &run->simulation->verdicts;
    assert_int_equal(verdicts->suppressed->len, 1);
    assert_int_equal(verdicts->kept->len, 1);
    const Kept *cache = &AT(Kept, verdicts->kept, 0);
    assert_string_equal(names_in(cache->stack), "fill_cache main");
    assert_int_equal(cache->kind, KIND_BOUNDED);
    assert_float_equal(cache->bytes, 8000000, 1);
}

TEST(growth_spread_through_a_library_rolls_up_to_its_caller) {
    Run *run = *state;
    for (int i = 0; i < 12; i++)
        keeps(run, text("lib:part%d lib:parse handle main", i), 50, ITERATIONS);
    GPtrArray *findings = findings_in_loop(run);
    assert_int_equal(findings->len, 1);
    const Finding *finding = findings->pdata[0];
    assert_finding(finding, "parse handle main", 12 * 50);
    assert_true(finding->rolled_up);
    assert_int_equal(finding->stacks, 12);
}

TEST(a_sawtooth_and_a_few_steps_of_set_up_are_no_ramp) {
    enum { STAGES = 4, PASSES = 32, SET_UP_SITES = 6 };
    Simulation *simulation = ((Run *)*state)->simulation;
    uint64_t buffers[PASSES];
    for (int i = 0; i < STAGES * PASSES; i++) {
        for (int n = 0; i % PASSES == 0 && n < SET_UP_SITES; n++)
            acquire(simulation, stack_of(text("lib:set_up%d_%d lib:serve main", i, n)), 10000);
        for (int n = 0; i && i % PASSES == 0 && n < PASSES; n++) release(simulation, buffers[n]);
        buffers[i % PASSES] = acquire(simulation, stack_of("lib:resize lib:serve main"), 1600);
        mark(simulation, "step");
        wait_for(simulation, 1);
    }
    GPtrArray *findings = findings_of(simulation);
    FOR_EACH (Finding, finding, findings) assert_int_not_equal(finding->verdict, VERDICT_GROWING);
}

TEST(the_depth_of_a_recursion_does_not_split_a_leak) {
    Run *run = *state;
    keeps(run, "node walk main", 64, ITERATIONS);
    keeps(run, "node walk walk main", 32, ITERATIONS);
    GPtrArray *findings = findings_in_loop(run);
    assert_int_equal(findings->len, 1);
    assert_finding(findings->pdata[0], "node walk main", 96);
}

static void add_worker(GPtrArray *each, const char *domain, const char *stack, double rate,
                       double start) {
    Growth growth = {.per_second = rate};
    Finding *finding = finding_new((Finding){VERDICT_GROWING, .domain = g_intern_string(domain),
                                             .stack = stack_of(stack), .growth = growth});
    APPEND(Share, finding->shares, {each->len}, growth, start, start + 10);
    g_ptr_array_add(each, finding);
}

TEST(workers_add_up_only_while_they_run_side_by_side) {
    g_autoptr(GPtrArray) each = finding_list();
    add_worker(each, "heap", "keep serve", 100, 0);
    add_worker(each, "heap", "keep serve", 100, 0);
    add_worker(each, "heap", "keep serve", 100, 20);
    add_worker(each, "heap", "other serve", 150, 0);
    g_autoptr(GPtrArray) merged = merge_workers(each);
    assert_int_equal(merged->len, 2);
    assert_finding(merged->pdata[0], "keep serve", 200);
    assert_int_equal(((Finding *)merged->pdata[0])->shares->len, 3);
}

TEST(a_pool_goes_before_the_domain_that_caches_for_it) {
    g_autoptr(GPtrArray) each = finding_list();
    add_worker(each, "cuda.device", "lib:expand step", 200, 0);
    add_worker(each, "pool.torch", "keep_loss step", 100, 0);
    g_autoptr(GPtrArray) merged = merge_workers(each);
    assert_finding(merged->pdata[0], "keep_loss step", 100);
    assert_string_equal(((Finding *)merged->pdata[1])->cache_of, "pool.torch");
}

#define WITH_RUN(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RUN(two_leaks_stay_apart_from_each_other_and_from_a_cache),
        WITH_RUN(growth_spread_through_a_library_rolls_up_to_its_caller),
        WITH_RUN(a_sawtooth_and_a_few_steps_of_set_up_are_no_ramp),
        WITH_RUN(the_depth_of_a_recursion_does_not_split_a_leak),
        cmocka_unit_test(workers_add_up_only_while_they_run_side_by_side),
        cmocka_unit_test(a_pool_goes_before_the_domain_that_caches_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
