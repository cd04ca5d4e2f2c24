#include "base/format.h"
#include "commands/commands.h"
#include "record/compactor/compactor.h"
#include "record/launch/background.h"
#include "report/output/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { START_WAIT_TENTHS = 20 };

static char *metrics_path;

static bool is_readable(const char *file) {
    const char *why;
    Image *image = image_open(file, &why);
    if (image) image_free(image);
    return !why;
}

/* The program may have been started only a moment ago. */
static void wait_for_trace(const char *path) {
    for (int tenths = 0; tenths < START_WAIT_TENTHS && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
         tenths++) {
        g_autoptr(GPtrArray) files = trace_files(path), packs = trace_packs(path);
        if (packs->len || (files->len && is_readable(files->pdata[0]))) return;
        g_usleep(G_USEC_PER_SEC / 10);
    }
}

/* Under SEEP_KEEP. It has to start before any thread does. */
static Background start_compactor(const char *path) {
    if (access(text("%s/" TRACE_BOUND_FILE, path), W_OK) != 0) return (Background){0};
    const char *refusal = compactor_refusal(path);
    if (!refusal) return background_start_compactor(path, false);
    say("cannot compact %s, so recording will stop at its bound: %s", path, refusal);
    return (Background){0};
}

/* For the processes that were only preloaded. */
static Background start_watcher(const char *path) {
    return access(text("%s/" TRACE_SIZE_FILE, path), W_OK) == 0
               ? background_start_watcher(path, WATCH_PRELOADED)
               : (Background){0};
}

/* A terminal is redrawn in place, with as many lines as fit. A pipe gets one view after another. */
static void draw(const Report *report, bool is_last) {
    g_autoptr(GString) metrics = metrics_path ? metrics_text(report) : NULL;
    if (metrics) write_output(metrics_path, metrics->str, metrics->len);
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

/* Takes over `trace`. Returns true if a compactor has changed it, and it has to be opened again. */
static bool follow(Trace *trace, const ReportOptions *wanted, double interval) {
    Analysis *analysis = analysis_start(trace, wanted);
    bool is_overtaken = false;
    while (!is_overtaken && trace_goes_on(trace, wanted->pid)) {
        TEXT_SCOPE;
        analysis_follow(analysis);
        if ((is_overtaken = trace_is_overtaken(trace))) break;
        trace_release(trace);
        bool running = trace_is_running(trace, wanted->pid);
        if (running) draw(analysis_report(analysis), false);
        g_usleep((gulong)((running ? interval : 0.01) * G_USEC_PER_SEC));
        trace_hold(trace);
        is_overtaken = trace_is_overtaken(trace);
    }
    report_free(analysis_finish(analysis));
    return is_overtaken;
}

int command_watch(char **arguments) {
    static char *typed_interval;
    static const GOptionEntry options[] = {
        TEXT_OPTION("interval", &typed_interval, "TIME", "Time between views; 1s by default"),
        TEXT_OPTION("metrics", &metrics_path, "FILE",
                    "Also write each view to FILE, for Prometheus"),
        {0},
    };
    char **operands = parse_arguments(
        arguments, &(Syntax){"TRACE", "Follow a running trace, until its last process ends.",
                             options, selection_options, 1, 1, false, NULL});
    ReportOptions wanted = selection();
    Moment interval = need_moment("--interval", typed_interval ? typed_interval : "1s", false);
    if (interval.kind != MOMENT_SECONDS || interval.value < 0.01)
        fail("--interval must be a time of at least 10ms");
    if (wanted.from.kind || wanted.to.kind)
        fail("watch follows the whole run; use --from and --to with report");

    if (metrics_path && (!*metrics_path || g_str_equal(metrics_path, "-")))
        fail("--metrics needs the name of a file");

    wait_for_trace(operands[0]);
    Background compactor = start_compactor(operands[0]);
    Background watcher = start_watcher(operands[0]);
    while (follow(trace_need(operands[0]), &wanted, MIN(interval.value, 86400))) continue;
    background_stop(&watcher);
    background_stop(&compactor);

    /* Only now can the loop be told from start-up and teardown, so the last view starts afresh. */
    Report *report = analysis_finish(analysis_run(trace_need(operands[0]), &wanted));
    draw(report, true);
    report_free(report);
    return 0;
}
