#include "commands/commands.h"
#include "output/json.h"
#include "output/text.h"

int command_report(char **arguments) {
    static gboolean json;
    static char *typed_top, *at;
    static const GOptionEntry options[] = {
        FLAG_OPTION("json", &json, "Print JSON"),
        TEXT_OPTION("top", &typed_top, "N", "Show N findings in full; 0 for all"),
        TEXT_OPTION("at", &at, "WHEN", "Show the sites at end, peak or a TIME"),
        {0},
    };
    char **operands =
        parse_arguments(arguments, &(Usage){"TRACE", "Say what grows, how fast, and who holds it.",
                                            options, selection_options, 1, 1, false});
    ReportOptions wanted = selection();
    wanted.at = need_moment("--at", at, true);
    wanted.all_sites = json;
    int top = need_count("--top", typed_top, json ? 0 : TEXT_DEFAULT_TOP);

    Trace *trace = trace_need(operands[0]);
    Report *report = report_build(trace, &wanted);
    if (json) {
        json_write_report(stdout, report, top);
    } else {
        Screen screen = screen_for(stdout);
        screen.whole_stacks = wanted.all_frames;
        text_report(&screen, report, top);
        screen_flush(&screen, stdout);
    }
    finish_stdout();
    Screen errors = screen_for(stderr);
    put_warnings(&errors, report);
    screen_flush(&errors, stderr);
    report_free(report);
    trace_free(trace);
    return 0;
}
