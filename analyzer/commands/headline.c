/* What follows a recording: the trace gets its names, and the user a headline. */
#include "commands/commands.h"
#include "report/output/output.h"
#include "symbols/keep_names.h"
#include "symbols/perf_map.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Storing the names of installed files may take this share of what the recording took. */
#define NAMES_SHARE 0.05

static void keep_all_names(const char *folder, double seconds) {
    const char *why;
    Trace *trace = trace_open(folder, &why);
    if (!trace) return;
    FOR_EACH (Image, image, trace->images) perf_map_keep(image);
    unsetenv("DEBUGINFOD_URLS"); /* nobody has asked to wait for a server */
    keep_names(trace->images, NAMES_SHARE * fmax(seconds, trace->duration));
    trace_free(trace);
}

static void print_headline(const char *folder) {
    const char *why;
    Trace *trace = trace_open(folder, &why);
    if (!trace) return;
    Report *report = analysis_finish(analysis_run(trace, &(ReportOptions){.progress = true}));
    print_warnings(report);
    Screen screen = screen_for(stderr);
    put(&screen, BOLD, "seep: %s\n", text_headline(report));
    bool is_plain = g_regex_match_simple("^[-\\w./+,:=@]+$", folder, G_REGEX_RAW, 0);
    g_autofree char *quoted = is_plain ? g_strdup(folder) : g_shell_quote(folder);
    put(&screen, PLAIN, "seep: for the report, run: seep report %s%s\n", *folder == '-' ? "./" : "",
        quoted);
    screen_flush(&screen, stderr);
    report_free(report);
}

/* In a process of its own, because reading a large trace can run out of memory. Returns whether
 * that lived. */
static bool finish_apart(const char *folder, bool is_quiet, double seconds) {
    int reader = fork(), status = 0;
    if (reader == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        if (!is_quiet) print_headline(folder);
        keep_all_names(folder, seconds);
        _exit(0);
    }
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    return reader > 0 && waitpid(reader, &status, 0) > 0 && !WIFSIGNALED(status);
}

void finish_recording(const char *folder, bool is_quiet) {
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    double seconds = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec);
    signal(SIGCHLD, SIG_DFL);
    if (finish_apart(folder, is_quiet, seconds) || is_quiet) return;
    say("the headline could not be made; the trace is in %s", folder);
    finish_apart(folder, true, 0);
}
