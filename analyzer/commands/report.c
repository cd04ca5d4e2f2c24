#include "commands/commands.h"
#include "report/output/output.h"

enum { DEFAULT_JSON_SITES = 10000 };

static Report *write_json(Analysis *analysis, int top, guint most_sites) {
    FOR_EACH (Process, process, analysis_report(analysis)->processes)
        analysis_name_sites(analysis, process, json_sites(process, most_sites));
    Report *report = analysis_finish(analysis);
    json_write_report(stdout, report, top, most_sites);
    return report;
}

static Report *write_page(Analysis *analysis, int top, const char *path) {
    FOR_EACH (Process, process, analysis_report(analysis)->processes)
        analysis_name_sites(analysis, process, (SiteQuery){0});
    Report *report = analysis_finish(analysis);
    g_autoptr(GString) page = html_page(report, top);
    write_output(path, page->str, page->len);
    return report;
}

static Report *write_text(Analysis *analysis, int top, bool lost) {
    SiteQuery query;
    if (!lost && text_sites(analysis_report(analysis), top, &query))
        analysis_name_sites(analysis, analysis_report(analysis)->main, query);
    Report *report = analysis_finish(analysis);
    Screen screen = screen_for(stdout);
    screen.whole_stacks = report->all_frames;
    if (lost)
        text_lost(&screen, report);
    else
        text_report(&screen, report, top);
    screen_flush(&screen, stdout);
    return report;
}

static Report *write_churn(Analysis *analysis, int top) {
    enum { DEFAULT_STACKS = 5 };
    FOR_EACH (Process, process, analysis_report(analysis)->processes)
        analysis_name_sites(analysis, process, (SiteQuery){0});
    Report *report = analysis_finish(analysis);
    Screen screen = screen_for(stdout);
    screen.whole_stacks = report->all_frames;
    text_churn(&screen, report,
               top == TEXT_DEFAULT_TOP ? DEFAULT_STACKS
               : top                   ? (guint)top
                                       : G_MAXUINT);
    screen_flush(&screen, stdout);
    return report;
}

int command_report(char **arguments) {
    static gboolean json, kept, lost, churn;
    static char *html, *typed_top, *typed_sites, *at;
    static const GOptionEntry options[] = {
        FLAG_OPTION("json", &json, "Print JSON"),
        TEXT_OPTION("html", &html, "FILE", "Write one page that works offline"),
        TEXT_OPTION("top", &typed_top, "N", "Show N leaks in full; 0 for all"),
        TEXT_OPTION("sites", &typed_sites, "N", "List N sites of each process in JSON; 0 for all"),
        TEXT_OPTION("at", &at, "WHEN", "Show the sites at end, peak or a TIME"),
        FLAG_OPTION("kept", &kept,
                    "Show all that is still kept at the end, even if it was gained only once"),
        FLAG_OPTION("lost", &lost, "List every stack that lost blocks"),
        FLAG_OPTION("churn", &churn, "Rank stacks by their calls, and by their short-lived blocks"),
        {0},
    };
    char **operands =
        parse_arguments(arguments, &(Syntax){"TRACE", "Say what grows, how fast, and who holds it.",
                                             options, selection_options, 1, 1, false});
    if (json && html) fail("give either --json or --html");
    if (lost && html) fail("--lost is a list for the terminal; it cannot go with --html");
    if (churn && lost) fail("give either --churn or --lost");
    ReportOptions wanted = selection();
    if (churn && (wanted.from.kind || wanted.to.kind))
        fail("--churn counts calls from the start; --at TIME ends the count there");
    wanted.at = need_moment("--at", at, true);
    wanted.wants_kept = kept;
    wanted.all_sites = json || html || churn;
    wanted.charts_sites = html;
    int top = need_count("--top", typed_top, json || html ? 0 : TEXT_DEFAULT_TOP);

    int sites = need_count("--sites", typed_sites, typed_top ? top : DEFAULT_JSON_SITES);
    if (typed_sites && !json) fail("--sites needs --json");

    Analysis *analysis = analysis_run(trace_need(operands[0]), &wanted);
    Report *report = json    ? write_json(analysis, top, sites)
                     : html  ? write_page(analysis, top, html)
                     : churn ? write_churn(analysis, top)
                             : write_text(analysis, top, lost);
    finish_stdout();
    print_warnings(report);
    report_free(report);
    return 0;
}
