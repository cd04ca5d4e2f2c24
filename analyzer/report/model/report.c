#include "report/model/report.h"

#include "base/format.h"

#include <math.h>
#include <signal.h>
#include <string.h>

static void free_usage(void *data) {
    Usage *usage = data;
    g_clear_pointer(&usage->level, g_array_unref);
    g_clear_pointer(&usage->high, g_array_unref);
    g_clear_pointer(&usage->device_peaks, g_array_unref);
    g_free(usage);
}

static void free_site(void *site) {
    g_free(((Site *)site)->chart);
    g_free(((Site *)site)->young);
    g_free(site);
}

static void free_process(void *data) {
    Process *process = data;
    g_strfreev(process->arguments);
    g_ptr_array_unref(process->usages);
    g_array_unref(process->reserves);
    g_clear_pointer(&process->shortage.keepers, g_array_unref);
    g_clear_pointer(&process->older, g_array_unref);
    g_array_unref(process->phases);
    g_clear_pointer(&process->lost.stacks, g_array_unref);
    g_array_unref(process->chart_times);
    g_array_unref(process->resident_levels);
    g_ptr_array_unref(process->sites);
    g_free(process);
}

static void free_leak(void *data) {
    Leak *leak = data;
    g_ptr_array_unref(leak->parts);
    finding_free(leak->whole);
    g_free(leak);
}

static void clear_suppressed(void *row) {
    g_clear_pointer(&((Suppressed *)row)->growth, finding_free);
}

Report *report_new(void) {
    Report report = {.marks = marks_new(),
                     .moment = INFINITY,
                     .processes = g_ptr_array_new_with_free_func(free_process),
                     .findings = finding_list(),
                     .leaks = g_ptr_array_new_with_free_func(free_leak),
                     .slight = finding_list(),
                     .kept = ARRAY_OF(Kept),
                     .lost = ARRAY_OF(LostStack),
                     .suppressed = ARRAY_OF(Suppressed),
                     .warnings = ARRAY_OF(Warning)};
    g_array_set_clear_func(report.suppressed, clear_suppressed);
    return g_memdup2(&report, sizeof report);
}

Process *report_add_process(Report *report) {
    Process *process = g_new(Process, 1);
    *process = (Process){.name.number = report->processes->len,
                         .usages = g_ptr_array_new_with_free_func(free_usage),
                         .reserves = ARRAY_OF(Reserve),
                         .phases = ARRAY_OF(Phase),
                         .chart_times = ARRAY_OF(double),
                         .resident_levels = ARRAY_OF(double),
                         .sites = g_ptr_array_new_with_free_func(free_site)};
    g_ptr_array_add(report->processes, process);
    return process;
}

void report_free(Report *report) {
    g_free(report->path);
    marks_clear(&report->marks);
    g_ptr_array_unref(report->leaks);
    g_ptr_array_unref(report->findings);
    g_ptr_array_unref(report->slight);
    g_clear_pointer(&report->resident_growth, finding_free);
    g_clear_pointer(&report->unexplained, finding_free);
    g_ptr_array_unref(report->processes);
    g_array_unref(report->kept);
    g_array_unref(report->lost);
    g_array_unref(report->suppressed);
    g_array_unref(report->warnings);
    g_free(report);
}

const Usage *process_usage(const Process *process, const char *domain) {
    FOR_EACH (Usage, usage, process->usages)
        if (g_str_equal(usage->domain, domain)) return usage;
    return NULL;
}

void site_add_levels(const Site *site, const Series *chart, double levels[CHART_POINTS]) {
    int64_t own[CHART_POINTS] = {0};
    series_add_levels(chart, own, CHART_POINTS);
    for (int i = 0; i < CHART_POINTS; i++)
        levels[i] += (double)own[i] / (site->usage->handles ? CHART_UNIT : 1);
}

const char *report_gap(const Report *report) {
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->incomplete) return warning->text;
    return NULL;
}

bool report_checked_resident(const Report *report) {
    bool any = false;
    FOR_EACH (Process, process, report->processes) {
        if (process->judged && process->resident_peak <= 0) return false;
        any |= process->resident_peak > 0;
    }
    return any;
}

bool report_has_growth(const Report *report) {
    return report->findings->len &&
           ((Finding *)report->findings->pdata[0])->verdict == VERDICT_GROWING;
}

bool report_is_in_doubt(const Report *report) {
    if (report->unexplained || report->unjudged) return true;
    FOR_EACH (Finding, finding, report->findings)
        if (finding->is_material) return true;
    return false;
}

bool report_hides_growth(const Report *report, const char *domain) {
    FOR_EACH_VALUE (Suppressed, row, report->suppressed)
        if (row->growth && (!domain || g_str_equal(row->hidden.domain, domain))) return true;
    return false;
}

static const char *what_would_do(const Report *report, const Process *process) {
    static const char *const marks = "call seep_mark() in each of 10 or more iterations";
    const Workload *workload = process ? &process->workload : &(Workload){0};
    if (report->iterations > 0 && report->iterations < LEAST_MARKS)
        return text("It marked %s. Run at least 10 iterations.",
                    format_plural(report->iterations, "iteration"));
    if (workload->sat_still)
        return text("It allocated nothing after its start. Give it work; or if that was its work, "
                    "%s, or check it against a --max-growth budget.",
                    marks);
    /* With a margin, as the next run will not be the same. */
    const char *more =
        workload->needs > 1 && isfinite(workload->needs)
            ? text(", with %s times the work", format_count(ceil(2 * workload->needs)))
            : "";
    if (workload->skip_reason == SKIP_TOO_SHORT)
        return text("Run its loop for a second or more%s, or %s.", more, marks);
    return text("New code ran until the end, as in start-up. Repeat its work 10 times or more, or "
                "say where its loop begins with --from.");
}

const char *report_too_short(const Report *report) {
    return text("the run is too short to judge. %s", what_would_do(report, report->main));
}

const char *report_unjudged(const Report *report) {
    const Process *process = report->unjudged;
    return text(
        "%s (pid %d) gained %s in the second half of its life, and has no loop to judge. %s",
        process_program(process), process->name.pid, format_bytes(process->workload.late_gain),
        what_would_do(report, process));
}

const char *report_unseen_heap(const Report *report) {
    return text("%s has a malloc of its own that seep could not hook, so it is judged by its "
                "resident memory",
                process_program(report->unseen_heap));
}

const char *process_program(const Process *process) {
    while (process->master) process = process->master;
    return base_name(script_of(process->arguments) ?: process->arguments[0] ?: "?");
}

const char *script_of(char *const *arguments) {
    static const char *const interpreters =
        "^(python|pypy|node|ruby|perl|php|julia|java|lua|Rscript|(ba|da|z)?sh)[0-9.t]*$";
    if (!*arguments || !regex_finds(interpreters, base_name(*arguments))) return NULL;
    for (char *const *at = arguments + 1; *at; at++) {
        if (g_str_equal(*at, "-c") || g_str_equal(*at, "-e")) break;
        if (g_str_equal(*at, "-m")) return at[1];
        if (**at != '-' && !strchr(*at, ' ') && (strpbrk(*at, "./") || !at[1] || *at[-1] != '-'))
            return *at;
    }
    return NULL;
}

bool process_was_killed(const Process *process) {
    return process->ended == ENDED_SIGNAL && !(process->master && process->end_code == SIGTERM);
}

const Process *report_headline(const Report *report) {
    const Process *process = report->main;
    while (process->master && !process_was_killed(process)) process = process->master;
    return process;
}

const Process *report_out_of_memory(const Report *report) {
    const Process *first = NULL;
    FOR_EACH (Process, process, report->processes)
        if (process->shortage.is_fatal && (!first || process->shortage.time < first->shortage.time))
            first = process;
    return first;
}
