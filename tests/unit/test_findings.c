/* From a History that is written out by hand to findings: roll-up, and the merging of workers. */
#include "unit.h"

#include "stacks.h"
#include "verdict/verdict.h"
#include "verdict/workers.h"

enum { ITERATIONS = 64 };

typedef struct {
    History *history;
    GPtrArray *stacks; /* by site */
    Verdicts verdicts;
} Run;

/* An iteration takes a second. */
static int start(void **state) {
    Run run = {history_new(), g_ptr_array_new()};
    Loop *loop = &run.history->loop;
    loop->by_marks = loop->ends_at_own_mark = true;
    loop->too_short = false;
    for (int i = 0; i < ITERATIONS; i++) APPEND(Bucket, loop->buckets, i, i, i, i, i, i);
    g_array_set_size(run.history->domains[DOMAIN_HEAP]->at_bucket, ITERATIONS);
    *state = g_memdup2(&run, sizeof run);
    return 0;
}

static int finish(void **state) {
    Run *run = *state;
    verdicts_clear(&run->verdicts);
    history_free(run->history);
    g_ptr_array_unref(run->stacks);
    g_free(run);
    return 0;
}

/* A site that keeps a block of `size` bytes in each of the first `until` iterations. */
static void keeps(Run *run, const char *stack, int64_t size, int until) {
    Account account = {.site = run->stacks->len, .device = -1};
    for (int i = 0; i < ITERATIONS; i++) {
        int64_t count = MIN(i + 1, until);
        account.now.live = (Amount){count * size, count * BLOCK_UNIT};
        series_add(&account.loop, (Point){i, count * size, count * size, count * BLOCK_UNIT});
        AT(double, run->history->domains[DOMAIN_HEAP]->at_bucket, i) += (double)(count * size);
    }
    g_array_append_val(run->history->accounts, account);
    g_ptr_array_add(run->stacks, (void *)stack_of(stack));
}

static const Stack *stack_for(void *run, const Account *account) {
    return ((Run *)run)->stacks->pdata[account->site];
}

static bool is_suppressed(void *run, const Account *account) {
    return g_str_has_prefix(names_in(stack_for(run, account)), "suppressed");
}

static GPtrArray *findings_of(Run *run) {
    Question question = {
        .can_judge = true, .wants_findings = true, .names = {stack_for, is_suppressed, run}};
    run->verdicts = verdicts_on(run->history, &question);
    return run->verdicts.findings;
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
    GPtrArray *findings = findings_of(run);
    assert_int_equal(findings->len, 2);
    assert_finding(findings->pdata[0], "keep_frame main", 4096);
    assert_finding(findings->pdata[1], "log_request main", 100);
    const uint8_t expected[] = {VERDICT_BOUNDED, VERDICT_GROWING, VERDICT_GROWING, SUPPRESSED};
    assert_memory_equal(run->verdicts.of_accounts->data, expected, sizeof expected);
}

TEST(growth_spread_through_a_library_rolls_up_to_its_caller) {
    Run *run = *state;
    for (int i = 0; i < 12; i++)
        keeps(run, text("lib:part%d lib:parse handle main", i), 50, ITERATIONS);
    GPtrArray *findings = findings_of(run);
    assert_int_equal(findings->len, 1);
    const Finding *finding = findings->pdata[0];
    assert_finding(finding, "parse handle main", 12 * 50);
    assert_true(finding->rolled_up);
    assert_int_equal(finding->stacks, 12);
}

TEST(the_depth_of_a_recursion_does_not_split_a_leak) {
    Run *run = *state;
    keeps(run, "node walk main", 64, ITERATIONS);
    keeps(run, "node walk walk main", 32, ITERATIONS);
    GPtrArray *findings = findings_of(run);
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
        WITH_RUN(the_depth_of_a_recursion_does_not_split_a_leak),
        cmocka_unit_test(workers_add_up_only_while_they_run_side_by_side),
        cmocka_unit_test(a_pool_goes_before_the_domain_that_caches_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
