#include "base/format.h"
#include "commands/commands.h"
#include "record/launch/folder.h"
#include "record/launch/launch.h"
#include "report/gate/baseline.h"
#include "report/gate/gate.h"
#include "report/output/output.h"
#include "symbols/suppress.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_UNUSED = 100 };
/* How long to wait for processes that outlive the command. A daemon would never end. */
enum { STRAGGLER_SECONDS = 10, STRAGGLER_POLLS_PER_SECOND = 20 };

static struct { char **budgets[MEASURES], *baseline, *new_baseline, *junit; } typed;

#define BUDGET_OPTION(name, measure, value, help) \
    { name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.budgets[measure], help, value }

static const GOptionEntry options[] = {
    BUDGET_OPTION("max-growth", MEASURE_GROWTH, "[DOMAIN=]RATE",
                  "Allow this growth, such as 64KiB/iter or 1MB/min"),
    BUDGET_OPTION("max-peak", MEASURE_PEAK, "[DOMAIN=]SIZE", "Allow this peak in any one process"),
    BUDGET_OPTION("max-unfreed", MEASURE_UNFREED, "[DOMAIN=]SIZE",
                  "Allow this much still live at the end"),
    BUDGET_OPTION("max-lost", MEASURE_LOST, "SIZE",
                  "Allow this much that nothing points to; implies --holders"),
    TEXT_OPTION("baseline", &typed.baseline, "FILE",
                "Fail only on growth that is new, or faster than in FILE"),
    TEXT_OPTION("write-baseline", &typed.new_baseline, "FILE",
                "Accept the present growth, and write it to FILE"),
    TEXT_OPTION("junit", &typed.junit, "FILE", "Also write the results as JUnit XML"),
    {0},
};

static const char summary[] =
    "Fail when memory grows or passes a budget. With no budget, all but slight growth fails.\n"
    "Exits 0 within budget, 1 over it, 2 if it cannot judge, 3 if the command failed.";

static char *scratch_folder;

static void remove_scratch_folder(void) {
    if (!scratch_folder) return;
    folder_remove_trace(scratch_folder);
    rmdir(scratch_folder);
}

/* Returns the trace's path, or NULL after adding the reason to `outcomes`. */
static const char *record(char **command, bool holders, GArray *outcomes, bool *failed) {
    g_autoptr(GError) error = NULL;
    if (!(scratch_folder = g_dir_make_tmp("seep-XXXXXX", &error))) fail("%s", error->message);
    chmod(scratch_folder, TRACE_FOLDER_MODE);
    atexit(remove_scratch_folder);
    Launch run = launch(command, scratch_folder, holders);
    if (run.started && !g_str_equal(run.folder, scratch_folder)) finish_recording(run.folder, true);
    if ((*failed = run.status != 0))
        outcomes_add(outcomes, "command", RESULT_UNKNOWN,
                     run.load_failure
                         ?: text("%s failed with status %d", masked(command[0]), run.status));
    else if (!run.traced)
        outcomes_add(outcomes, "evidence", RESULT_UNKNOWN, "the command was not traced");
    return outcomes->len ? NULL : run.folder;
}

/* A worker that outlives the command has not done all its work yet. Takes over `trace`. */
static Trace *await_stragglers(Trace *trace, const char **why) {
    if (!trace || !trace_is_running(trace, 0)) return trace;
    trace_release(trace);
    for (int polls = 0; trace_goes_on(trace, 0); polls++) {
        if (polls == STRAGGLER_SECONDS * STRAGGLER_POLLS_PER_SECOND) break;
        if (polls == STRAGGLER_POLLS_PER_SECOND)
            say("waiting up to %d s for processes that outlive the command", STRAGGLER_SECONDS);
        g_usleep(G_USEC_PER_SEC / STRAGGLER_POLLS_PER_SECOND);
        trace_refresh(trace);
    }
    g_autofree char *path = g_strdup(trace->path);
    trace_free(trace);
    return trace_open(path, why);
}

static void accept_growth(const Report *report, GArray *outcomes) {
    if (!budgets_have_evidence(report, true, outcomes)) return;
    g_autoptr(GPtrArray) known = known_from(report);
    baseline_write(typed.new_baseline, known);
    outcomes_add(outcomes, "baseline", RESULT_PASS,
                 text("wrote %s to %s", format_plural(known->len, "leak"), typed.new_baseline));
}

static Report *judge_trace(Trace *trace, const ReportOptions *wanted, const GArray *budgets,
                           const GPtrArray *baseline, GArray *outcomes) {
    Analysis *analysis = analysis_run(trace, wanted);
    const Report *report = analysis_report(analysis);
    if (typed.new_baseline) {
        accept_growth(report, outcomes);
    } else {
        budgets_judge(report, budgets, baseline, outcomes);
        uncovered_add(report, outcomes);
    }
    FOR_EACH_VALUE (Outcome, outcome, outcomes) {
        if (!outcome->process) continue;
        analysis_name_sites(analysis, outcome->process, outcome->sites);
        outcome_blame_site(outcome);
    }
    return analysis_finish(analysis);
}

static void put_unused(Screen *screen, const Suppressions *suppressions) {
    guint unused = 0;
    FOR_EACH (Suppression, entry, suppressions->entries)
        if (!entry->used && unused++ < MOST_UNUSED)
            put(screen, DIM, "Unused suppression: %s (%s:%d)\n", entry->name, entry->file,
                entry->line);
    if (unused > MOST_UNUSED)
        put(screen, DIM, "and %s\n",
            format_plural(unused - MOST_UNUSED, "more unused suppression"));
}

/* With whole evidence, one budget that is surely broken is a failure, whatever else is open. */
static int by_weight(const void *a, const void *b) {
    static const int ranks[RESULTS] = {
        [RESULT_FAIL] = 0, [RESULT_UNKNOWN] = 1, [RESULT_PASS] = 2, [RESULT_UNCOVERED] = 3};
    return COMPARE(ranks[((const Outcome *)a)->result], ranks[((const Outcome *)b)->result]);
}

/* The first line is the result. */
static Result announce(const Report *report, GArray *outcomes, const Suppressions *suppressions) {
    Screen screen = screen_for(stdout);
    g_array_sort(outcomes, by_weight);
    Result worst = AT(Outcome, outcomes, 0).result;
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Outcome, outcome, outcomes) put_outcome(&screen, report, outcome, shown);
    if (report && report_out_of_memory(report)) put_shortage(&screen, report);
    if (report) put_kept(&screen, report, !typed.budgets[MEASURE_LOST]);
    const char *scope = report ? scope_text(report) : NULL;
    if (scope) put_paragraph(&screen, DIM, scope);
    if (report) put_suppressed(&screen, report);
    if (report) put_unused(&screen, suppressions);
    screen_flush(&screen, stdout);
    finish_stdout();
    if (typed.junit) junit_write(typed.junit, report, outcomes);
    if (report) print_warnings(report);
    FOR_EACH_VALUE (Outcome, outcome, outcomes)
        if (worst == RESULT_UNKNOWN && outcome->result == RESULT_UNKNOWN &&
            !isatty(STDOUT_FILENO) && !(report && report->warnings->len)) {
            say("cannot judge: %s", outcome->summary);
            break;
        }
    return worst;
}

int command_check(char **arguments) {
    char **operands = parse_arguments(arguments, &(Syntax){"(TRACE | -- COMMAND...)", summary,
                                                           options, selection_options, 1, 1, false,
                                                           recording_options, load_options});
    if (load_is_wanted() && strcmp(*operands, "--") != 0)
        fail("--for and --load need a command to run, after --");
    g_autoptr(GArray) budgets = ARRAY_OF(Budget), outcomes = outcomes_new();
    for (Measure measure = 0; measure < MEASURES; measure++)
        budgets_add(budgets, measure, typed.budgets[measure]);
    if (typed.new_baseline && (budgets->len || typed.baseline))
        fail("--write-baseline cannot be combined with a budget or --baseline");
    g_autoptr(GPtrArray) baseline = typed.baseline ? baseline_read(typed.baseline) : NULL;
    ReportOptions wanted = selection();
    wanted.all_sites = typed.budgets[MEASURE_PEAK] || typed.budgets[MEASURE_UNFREED];

    bool command_failed = false;
    const char *path = strcmp(*operands, "--") == 0
                           ? record(operands + 1, typed.budgets[MEASURE_LOST], outcomes,
                                    &command_failed)
                           : *operands,
               *why;
    Trace *trace = path ? trace_open(path, &why) : NULL;
    if (scratch_folder) trace = await_stragglers(trace, &why);
    if (path && !trace) outcomes_add(outcomes, "evidence", RESULT_UNKNOWN, why);
    Report *report = trace ? judge_trace(trace, &wanted, budgets, baseline, outcomes) : NULL;

    Result result = announce(report, outcomes, wanted.suppressions);
    if (report && result != RESULT_PASS && path == g_intern_string(scratch_folder))
        say("the trace is kept in %s", g_steal_pointer(&scratch_folder));
    if (report) report_free(report);
    return command_failed ? EXIT_COMMAND_FAILED : (int)result;
}
