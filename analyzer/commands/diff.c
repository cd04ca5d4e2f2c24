#include "base/format.h"
#include "commands/commands.h"
#include "report/gate/known.h"
#include "report/output/output.h"

static const char *const kind_names[] = {"new",       "faster",  "slower",
                                         "unchanged", "stopped", "inconclusive"};

static bool grows(const Known *known) {
    return known && known->finding->verdict == VERDICT_GROWING;
}

/* A leak has not stopped, or begun, just because one run leaves it open or did not record it. */
static void weigh_evidence(GArray *changes, Report *reports[2]) {
    for (guint i = changes->len; i--;) {
        Change *change = &AT(Change, changes, i);
        if (!reports[0]->judged || !reports[1]->judged ||
            (!grows(change->before) && !grows(change->after)))
            g_array_remove_index(changes, i);
        else if ((change->after ? !grows(change->after) : report_gap(reports[1]) != NULL) ||
                 (!change->before && report_gap(reports[0])))
            change->kind = CHANGE_UNSURE;
    }
}

static void write_json(const GArray *changes, Report *reports[2]) {
    json_t *result = json_pack("{s:i, s:b}", "schema", JSON_SCHEMA, "judged",
                               reports[0]->judged && reports[1]->judged);
    for (size_t kind = 0; kind < G_N_ELEMENTS(kind_names); kind++)
        json_object_set_new(result, kind_names[kind], json_array());
    FOR_EACH_VALUE (Change, change, changes) {
        json_t *finding =
            json_of_finding((change->after ? change->after : change->before)->finding);
        if (change->after && change->before)
            json_object_set_new(finding, "before", json_of_finding(change->before->finding));
        json_array_append_new(json_object_get(result, kind_names[change->kind]), finding);
    }
    json_object_set_new(result, "unexplained",
                        json_pack("{s:o, s:o}", "before", json_of_unexplained(reports[0]), "after",
                                  json_of_unexplained(reports[1])));
    json_t *warnings = json_of_warnings(reports[0]);
    json_auto_t *more = json_of_warnings(reports[1]);
    json_array_extend(warnings, more);
    json_object_set_new(result, "warnings", warnings);
    json_write(stdout, result);
    putchar('\n');
}

static void write_text(const GArray *changes, Report *reports[2]) {
    Screen screen = screen_for(stdout);
    guint unchanged = 0;
    for (int i = 0; i < 2; i++)
        if (!reports[i]->judged)
            put_paragraph(
                &screen, YELLOW,
                text("%s is inconclusive: %s", reports[i]->path, report_too_short(reports[i])));
    for (int i = 0; i < 2; i++)
        if (report_gap(reports[i]))
            put(&screen, YELLOW, "INCOMPLETE  %s lacks events.\n", reports[i]->path);
    bool is_sure = reports[0]->judged && reports[1]->judged && !report_gap(reports[0]) &&
                   !report_gap(reports[1]);
    for (int i = 0; i < 2; i++) {
        if (!reports[i]->unexplained) continue;
        put_finding(&screen, reports[i], reports[i]->unexplained,
                    i ? "UNEXPLAINED NOW" : "UNEXPLAINED BEFORE");
        put(&screen, PLAIN, "\n");
        is_sure = false;
    }
    FOR_EACH_VALUE (Change, change, changes) {
        unchanged += change->kind == CHANGE_SAME;
        if (change->kind == CHANGE_SAME) continue;
        g_autofree char *label = g_ascii_strup(kind_names[change->kind], -1);
        put_finding(&screen, reports[change->after != NULL],
                    (change->after ? change->after : change->before)->finding, label);
        const Finding *before = change->after && change->before ? change->before->finding : NULL;
        if (before)
            put(&screen, PLAIN, "  before: %s\n", growth_text(&before->growth, before->handles));
        put(&screen, PLAIN, "\n");
    }
    if (unchanged == changes->len && is_sure)
        put(&screen, GREEN, "No change in what grows%s.\n",
            report_hides_growth(reports[1], NULL) ? ", apart from what is suppressed" : "");
    if (unchanged)
        put(&screen, PLAIN, "Growing as before: %s.\n", format_plural(unchanged, "finding"));
    put_suppressed(&screen, reports[1]);
    screen_flush(&screen, stdout);
}

int command_diff(char **arguments) {
    static gboolean json;
    static const GOptionEntry options[] = {FLAG_OPTION("json", &json, "Print JSON"), {0}};
    char **operands = parse_arguments(
        arguments, &(Syntax){"BEFORE AFTER", "Say what grows now that did not, and what stopped.",
                             options, selection_options, 2, 2, false, NULL});
    ReportOptions wanted = selection();
    Analysis *first = analysis_run(trace_need(operands[0]), &wanted);
    Analysis *second = analysis_run(trace_need(operands[1]), &wanted);
    Report *reports[] = {analysis_finish(first), analysis_finish(second)};
    g_autoptr(GPtrArray) before = known_from(reports[0]), after = known_from(reports[1]);
    g_autoptr(GArray) changes = known_compare(before, after);
    weigh_evidence(changes, reports);
    (json ? write_json : write_text)(changes, reports);
    finish_stdout();
    for (int i = 0; i < 2; i++) {
        print_warnings(reports[i]);
        report_free(reports[i]);
    }
    return 0;
}
