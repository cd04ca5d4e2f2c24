/* Simulated programs whose phases are not what their calls or their marks suggest. */
#include "unit.h"

#include "simulation.h"

static int start(void **state) { return !(*state = simulation_new()); }

static int finish(void **state) {
    simulation_free(*state);
    return 0;
}

typedef struct {
    const char *stack;
    int passes;
    double seconds;
    uint64_t size;
    bool keeps;
} Act;

static void play(Simulation *run, Act act) {
    const Stack *stack = stack_of(act.stack);
    for (int i = 0; i < act.passes; i++) {
        uint64_t block = acquire(run, stack, act.size);
        wait_for(run, act.seconds / act.passes);
        if (!act.keeps) release(run, block);
    }
}

static void run_new_code(Simulation *run, int sites, double seconds) {
    TEXT_SCOPE;
    for (int i = 0; i < sites; i++)
        play(run, (Act){text("make%u load%u main", run->stacks->len % 100, run->stacks->len / 100),
                        1, seconds / sites, 100});
}

static const char *growing_in(Simulation *run) {
    const char *names = "";
    FOR_EACH (Finding, finding, findings_of(run))
        if (finding->verdict == VERDICT_GROWING)
            names = text("%s%s;", names, finding->stack->frames[0]->function);
    return names;
}

TEST(a_brief_loop_before_most_of_start_up_is_loading) {
    run_new_code(*state, 100, 0.05);
    play(*state, (Act){"read_certificate main", 40000, 0.2, 100, .keeps = true});
    run_new_code(*state, 1000, 0.5);
    play(*state, (Act){"serve main", 20000, 20, 100});
    assert_int_equal(findings_of(*state)->len, 0);
}

TEST(a_loop_of_large_arrays_is_judged_after_a_compiler_has_made_far_more_calls) {
    run_new_code(*state, 100, 0.5);
    play(*state, (Act){"compile main", 100000, 3, 100, .keeps = true});
    play(*state, (Act){"keep_array main", 200, 0.6, 100000, .keeps = true});
    assert_string_equal(growing_in(*state), "keep_array;");
}

TEST(a_brief_phase_that_is_crowded_with_new_code_is_no_loop) {
    for (int i = 0; i < 60; i++) {
        run_new_code(*state, 1, 0);
        play(*state, (Act){"add_symbol main", 20, 0.002, 4000, .keeps = true});
    }
    assert_string_equal(growing_in(*state), "");
}

TEST(a_late_warm_up_is_told_from_a_leak_beside_it) {
    run_new_code(*state, 4000, 2);
    for (int i = 0; i < 60; i++) {
        play(*state,
             (Act){text("lib:install%d lib:compile lib:compiler", i), 1, 0, 10000, .keeps = true});
        play(*state, (Act){"keep_buffer serve", 100, 1, 100, .keeps = true});
    }
    assert_string_equal(growing_in(*state), "keep_buffer;");
}

/* Its sites are the same each time, but for a few. */
static void compile(Simulation *run, int calls, double seconds) {
    for (int i = 0; i < calls / 20; i++) {
        run_new_code(run, 1, 0);
        play(run, (Act){"lib:arena lib:compiler", 19, 20 * seconds / calls, 100});
    }
}

TEST(a_slow_loop_between_a_compilers_bursts_is_no_start_up) {
    compile(*state, 14000, 0.5);
    play(*state, (Act){"keep_buffer serve", 75, 1.7, 1 << 20, .keeps = true});
    compile(*state, 800, 0.02);
    play(*state, (Act){"keep_buffer serve", 75, 1.7, 1 << 20, .keeps = true});
    compile(*state, 1000, 0.02);
    play(*state, (Act){"end_thread main", 70000, 0.06, 100});
    assert_string_equal(growing_in(*state), "keep_buffer;");
}

static void serve(Simulation *run, int passes, double seconds, bool keeps) {
    for (int i = 0; i < passes; i++) {
        play(run, (Act){"parse serve", 10, seconds / passes, 100});
        if (keeps) play(run, (Act){"keep_entry serve", 1, 0, 1000, .keeps = true});
    }
}

static void collect(Simulation *run, int passes) {
    for (int i = 0; i < passes; i++) {
        play(run, (Act){"lib:mark lib:collector", 100, 0, 100});
        if (i % 50 == 0) serve(run, 1, 0, false);
    }
}

TEST(a_collectors_last_burst_of_calls_does_not_end_a_leak) {
    collect(*state, 50);
    serve(*state, 1000, 3, true);
    collect(*state, 100);
    assert_string_equal(growing_in(*state), "keep_entry;");
}

TEST(a_cache_whose_hits_take_no_time_is_bounded) {
    serve(*state, 1000, 3, true);
    serve(*state, 1000, 0.03, false);
    assert_int_equal(findings_of(*state)->len, 0);
}

/* One thread marks. A second leaks and a third works, each for so many passes. */
static void outlast_marks(Simulation *run, int leaking, int working) {
    for (int i = 0; i < working; i++) {
        run->thread = 0;
        if (i < 1000) mark(run, "step");
        run->thread = 1;
        if (i < leaking) play(run, (Act){"keep_entry second", 1, 0, 200, .keeps = true});
        run->thread = 2;
        play(run, (Act){"parse third", 10, 0.001, 100});
    }
}

TEST(a_leak_that_goes_on_briefly_after_the_last_mark_is_the_loops) {
    outlast_marks(*state, 1150, 1150);
    assert_string_equal(growing_in(*state), "keep_entry;");
}

TEST(so_is_one_whose_thread_ends_long_before_the_others) {
    outlast_marks(*state, 1060, 2000);
    assert_string_equal(growing_in(*state), "keep_entry;");
}

#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        SIMULATED(a_brief_loop_before_most_of_start_up_is_loading),
        SIMULATED(a_loop_of_large_arrays_is_judged_after_a_compiler_has_made_far_more_calls),
        SIMULATED(a_brief_phase_that_is_crowded_with_new_code_is_no_loop),
        SIMULATED(a_late_warm_up_is_told_from_a_leak_beside_it),
        SIMULATED(a_slow_loop_between_a_compilers_bursts_is_no_start_up),
        SIMULATED(a_collectors_last_burst_of_calls_does_not_end_a_leak),
        SIMULATED(a_cache_whose_hits_take_no_time_is_bounded),
        SIMULATED(a_leak_that_goes_on_briefly_after_the_last_mark_is_the_loops),
        SIMULATED(so_is_one_whose_thread_ends_long_before_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
