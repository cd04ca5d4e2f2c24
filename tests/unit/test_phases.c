/* Simulated programs without marks, whose start-up has loops of its own. */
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

#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        SIMULATED(a_brief_loop_before_most_of_start_up_is_loading),
        SIMULATED(a_loop_of_large_arrays_is_judged_after_a_compiler_has_made_far_more_calls),
        SIMULATED(a_brief_phase_that_is_crowded_with_new_code_is_no_loop),
        SIMULATED(a_late_warm_up_is_told_from_a_leak_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
