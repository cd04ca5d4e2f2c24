/* The outputs, on a report that is written out by hand. */
#include "unit.h"

#include "report/output/internal.h"
#include "report/output/output.h"
#include "reports.h"

static int start(void **state) {
    Report *report = *state = report_new();
    const Process *process = add_process(report, 7, 1000);
    add_site(process, "lib:grow parse main", 600);
    add_site(process, "lib:grow store main", 300);
    add_site(process, "odd;name main", 100);
    Finding *finding = add_finding(report, VERDICT_GROWING, "lib:grow parse main", 60);
    finding->has_holders = true;
    finding->held_share = finding->root_share = 1;
    APPEND(Hop, finding->held_by, stack_of("remember main"), .chain = true);
    APPEND(Hop, finding->held_by, .root = "table\033[2J");
    return 0;
}

static int finish(void **state) {
    report_free(*state);
    return 0;
}

TEST(the_headline_names_the_users_function_first) {
    assert_string_equal(text_headline(*state),
                        "GROWING heap +60 B/s in parse (server), in grow (libwork.so)");
}

TEST(a_finding_shows_its_holders_as_text) {
    Screen screen = screen_for(NULL);
    put_finding(&screen, *state, ((Report *)*state)->findings->pdata[0], NULL);
    g_autofree char *shown = g_string_free(screen.out, false);
    assert_true(g_str_has_suffix(
        shown, "  held by remember (server), and more linked to it\n       <- table\\x1b[2J\n"));
}

TEST(the_tree_sums_callers_under_what_they_call) {
    const Report *report = *state;
    Screen screen = screen_for(NULL);
    tree_put(&screen, report, process_usage(report->main, "heap"), 3);
    g_autofree char *shown = g_string_free(screen.out, false);
    assert_string_equal(shown, "1.00 kB in heap at the peak, 0 ms:\n"
                               "    900 B  90%  grow  libwork.so\n"
                               "    600 B  60%  └ parse  server\n"
                               "    100 B  10%  odd;name  server\n");
}

TEST(folded_stacks_run_from_the_root) {
    const Report *report = *state;
    g_autoptr(GString) out = g_string_new(NULL);
    export_format(" Folded ")->write(out, &(Export){report, "heap", false, report->processes});
    assert_string_equal(out->str, "main;odd,name 100\nmain;parse;grow 600\nmain;store;grow 300\n");
}

TEST(json_has_the_finding_and_says_when_sites_are_left_out) {
    g_autofree char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    json_write_report(out, *state, 0, 2);
    fclose(out);
    json_auto_t *root = json_loads(bytes, 0, NULL);
    int rate, omitted;
    json_t *sites;
    assert_int_equal(json_unpack(root, "{s:[{s:i}], s:[{s:b, s:o}]}", "findings",
                                 "bytes_per_second", &rate, "processes", "sites_omitted", &omitted,
                                 "sites", &sites),
                     0);
    assert_int_equal(rate, 60);
    assert_true(omitted);
    assert_int_equal(json_array_size(sites), 2);
}

#define WITH_REPORT(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_REPORT(the_headline_names_the_users_function_first),
        WITH_REPORT(a_finding_shows_its_holders_as_text),
        WITH_REPORT(the_tree_sums_callers_under_what_they_call),
        WITH_REPORT(folded_stacks_run_from_the_root),
        WITH_REPORT(json_has_the_finding_and_says_when_sites_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
