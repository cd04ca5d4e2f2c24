#include "base/format.h"
#include "commands/commands.h"
#include "output/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { START_WAIT_TENTHS = 20 };

/* The program may have been started only a moment ago. */
static Trace *wait_for_trace(const char *path) {
    const char *why;
    for (int tenths = 0; tenths < START_WAIT_TENTHS && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
         tenths++) {
        Trace *trace = trace_open(path, &why);
        if (trace) return trace;
        g_usleep(G_USEC_PER_SEC / 10);
    }
    return trace_need(path);
}

/* A terminal is redrawn in place, with as many lines as fit. A pipe gets one view after another. */
static void draw(const Report *report, bool is_last) {
    Screen screen = screen_for(stdout);
    text_overview(&screen, report, TEXT_DEFAULT_TOP);
    put_warnings(&screen, report);
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1) {
        guint rows = 0;
        for (gsize i = 0; i < screen.out->len && !is_last; i++)
            if (screen.out->str[i] == '\n' && ++rows == size.ws_row - 1U)
                g_string_truncate(screen.out, i + 1);
        g_string_replace(screen.out, "\n", "\033[K\n", 0);
        g_string_prepend(screen.out, "\033[H\033[?7l");
        g_string_append(screen.out, "\033[J\033[?7h");
    } else if (!is_last) {
        g_string_append(screen.out, "\n");
    }
    screen_flush(&screen, stdout);
    finish_stdout();
}

/* Takes over `trace`. */
static void follow(Trace *trace, const ReportOptions *wanted, double interval) {
    Analysis *analysis = analysis_start(trace, wanted);
    while (trace_goes_on(trace, wanted->pid)) {
        TEXT_SCOPE;
        analysis_follow(analysis);
        bool running = trace_is_running(trace, wanted->pid);
        if (running) draw(analysis_report(analysis), false);
        g_usleep((gulong)((running ? interval : 0.01) * G_USEC_PER_SEC));
    }
    report_free(analysis_finish(analysis));
}

int command_watch(char **arguments) {
    static char *typed_interval;
    static const GOptionEntry options[] = {
        TEXT_OPTION("interval", &typed_interval, "TIME", "Time between views; 1s by default"), {0}};
    char **operands = parse_arguments(
        arguments, &(Syntax){"TRACE", "Follow a running trace, until its last process ends.",
                             options, selection_options, 1, 1, false, NULL});
    ReportOptions wanted = selection();
    Moment interval = need_moment("--interval", typed_interval ? typed_interval : "1s", false);
    if (interval.kind != MOMENT_SECONDS || interval.value < 0.01)
        fail("--interval must be a time of at least 10ms");
    if (wanted.from.kind || wanted.to.kind)
        fail("watch follows the whole run; use --from and --to with report");

    follow(wait_for_trace(operands[0]), &wanted, MIN(interval.value, 86400));

    /* Only now can the loop be told from start-up and teardown, so the last view starts afresh. */
    Report *report = analysis_finish(analysis_run(trace_need(operands[0]), &wanted));
    draw(report, true);
    report_free(report);
    return 0;
}
