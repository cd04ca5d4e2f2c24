/* Budgets and baselines, held against reports that are written out by hand. */
#include "unit.h"

#include "report/gate/baseline.h"
#include "report/gate/gate.h"
#include "reports.h"

#include <glib/gstdio.h>

static int start(void **state) {
    add_process(*state = report_new(), 7, 1000);
    return 0;
}

static int finish(void **state) {
    report_free(*state);
    return 0;
}

/* "growth heap: pass; ", and so on for each outcome. `typed` may be NULL. */
static const char *results(const Report *report, Measure measure, char *typed,
                           GPtrArray *baseline) {
    static const char *const words[] = {"pass", "fail", "unknown"};
    g_autoptr(GArray) budgets = ARRAY_OF(Budget), outcomes = outcomes_new();
    budgets_add(budgets, measure, (char *[]){typed, NULL});
    budgets_judge(report, budgets, baseline, outcomes);
    const char *all = "";
    FOR_EACH_VALUE (Outcome, outcome, outcomes)
        all = text("%s%s%s: %s", all, *all ? "; " : "", outcome->name, words[outcome->result]);
    return all;
}

static const char *growth(const Report *report, char *typed) {
    return results(report, MEASURE_GROWTH, typed, NULL);
}

TEST(growth_adds_up_against_a_budget) {
    assert_string_equal(growth(*state, NULL), "growth heap: pass");
    add_finding(*state, VERDICT_GROWING, "keep main", 600);
    add_finding(*state, VERDICT_GROWING, "note main", 400);
    assert_string_equal(growth(*state, NULL), "growth heap: fail");
    assert_string_equal(growth(*state, "999/s"), "growth heap: fail");
    assert_string_equal(growth(*state, " HEAP = 60kB/min"), "growth heap: pass");
    assert_string_equal(growth(*state, "1kB/iter"), "evidence: unknown");
    assert_string_equal(growth(*state, "cuda=1/s"), "growth cuda: unknown");
}

TEST(a_doubt_blocks_only_a_budget_that_it_could_break) {
    add_finding(*state, VERDICT_INCONCLUSIVE, "keep main", 600);
    assert_string_equal(growth(*state, NULL), "growth heap: unknown");
    assert_string_equal(growth(*state, "500/s"), "growth heap: unknown");
    assert_string_equal(growth(*state, "700/s"), "growth heap: pass");
    assert_string_equal(results(*state, MEASURE_PEAK, "1kB", NULL), "peak heap: pass");
}

TEST(a_budget_in_bytes_allows_no_handles) {
    Report *report = *state;
    add_usage(report->processes->pdata[0], (Usage){"cuda.event", .handles = true});
    Finding *events = add_finding(report, VERDICT_GROWING, "record main", 2);
    events->domain = "cuda.event", events->handles = true;
    assert_string_equal(growth(report, "cuda=1MB/s"), "growth cuda.event: fail");
    assert_string_equal(growth(report, "cuda.event=3/s"), "growth cuda.event: pass");
}

TEST(the_peak_is_one_process_and_the_unfreed_is_all) {
    add_process(*state, 8, 800);
    assert_string_equal(results(*state, MEASURE_PEAK, "1000", NULL), "peak heap: pass");
    assert_string_equal(results(*state, MEASURE_PEAK, "999", NULL), "peak heap: fail");
    assert_string_equal(results(*state, MEASURE_UNFREED, "900", NULL), "unfreed heap: pass");
    assert_string_equal(results(*state, MEASURE_UNFREED, "899", NULL), "unfreed heap: fail");
}

TEST(nothing_passes_without_evidence) {
    Report *report = *state;
    assert_string_equal(results(report, MEASURE_LOST, "0", NULL), "lost: unknown");
    report->judged = false;
    assert_string_equal(growth(report, NULL), "evidence: unknown");
    assert_string_equal(results(report, MEASURE_PEAK, "1MB", NULL), "peak heap: pass");
    APPEND(Warning, report->warnings, "events are missing", true);
    assert_string_equal(results(report, MEASURE_PEAK, "1MB", NULL), "evidence: unknown");
}

static GPtrArray *saved_baseline(const Report *report) {
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_autoptr(GPtrArray) known = known_from(report);
    baseline_write(path, known);
    GPtrArray *baseline = baseline_read(path);
    g_remove(path);
    return baseline;
}

TEST(a_baseline_accepts_its_leaks_until_they_speed_up) {
    Finding *finding = add_finding(*state, VERDICT_GROWING, "keep parse handle main", 600);
    g_autoptr(GPtrArray) baseline = saved_baseline(*state);
    assert_string_equal(results(*state, MEASURE_GROWTH, NULL, baseline), "growth heap: pass");
    finding->stack = stack_of("keep parse handle retry main");
    finding->growth.per_second = 900;
    assert_string_equal(results(*state, MEASURE_GROWTH, NULL, baseline), "growth heap: pass");
    finding->growth.per_second = 1500;
    assert_string_equal(results(*state, MEASURE_GROWTH, NULL, baseline), "growth heap: fail");
    assert_string_equal(results(*state, MEASURE_GROWTH, "901/s", baseline), "growth heap: pass");
}

TEST(a_baseline_does_not_accept_another_leak) {
    add_finding(*state, VERDICT_GROWING, "keep main", 600);
    g_autoptr(GPtrArray) baseline = saved_baseline(*state);
    add_finding(*state, VERDICT_GROWING, "note main", 1);
    assert_string_equal(results(*state, MEASURE_GROWTH, NULL, baseline), "growth heap: fail");
}

#define WITH_REPORT(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_REPORT(growth_adds_up_against_a_budget),
        WITH_REPORT(a_doubt_blocks_only_a_budget_that_it_could_break),
        WITH_REPORT(a_budget_in_bytes_allows_no_handles),
        WITH_REPORT(the_peak_is_one_process_and_the_unfreed_is_all),
        WITH_REPORT(nothing_passes_without_evidence),
        WITH_REPORT(a_baseline_accepts_its_leaks_until_they_speed_up),
        WITH_REPORT(a_baseline_does_not_accept_another_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
