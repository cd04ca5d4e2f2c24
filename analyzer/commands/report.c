#include "commands/commands.h"
#include "output/html.h"
#include "output/json.h"
#include "output/text.h"

enum { DEFAULT_JSON_SITES = 10000 };

int command_report(char **arguments) {
    static gboolean json;
    static char *html, *typed_top, *at;
    static const GOptionEntry options[] = {
        FLAG_OPTION("json", &json, "Print JSON"),
        TEXT_OPTION("html", &html, "FILE", "Write one page that works offline"),
        TEXT_OPTION("top", &typed_top, "N", "Show N findings in full; 0 for all"),
        TEXT_OPTION("at", &at, "WHEN", "Show the sites at end, peak or a TIME"),
        {0},
    };
    char **operands =
        parse_arguments(arguments, &(Usage){"TRACE", "Say what grows, how fast, and who holds it.",
                                            options, selection_options, 1, 1, false});
    if (json && html) fail("give either --json or --html");
    ReportOptions wanted = selection();
    wanted.at = need_moment("--at", at, true);
    wanted.all_sites = json || html;
    wanted.history = html;
    int top = need_count("--top", typed_top, json || html ? 0 : TEXT_DEFAULT_TOP);

    Trace *trace = trace_need(operands[0]);
    Report *report = report_build(trace, &wanted);
    if (json) {
        json_write_report(stdout, report, top, typed_top ? top : DEFAULT_JSON_SITES);
    } else if (html) {
        g_autoptr(GString) page = html_page(report, top);
        write_output(html, page->str, page->len);
    } else {
        Screen screen = screen_for(stdout);
        screen.whole_stacks = wanted.all_frames;
        text_report(&screen, report, top);
        screen_flush(&screen, stdout);
    }
    finish_stdout();
    print_warnings(report);
    report_free(report);
    trace_free(trace);
    return 0;
}
