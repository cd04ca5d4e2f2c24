#include "model/model.h"

#include "base/format.h"
#include "model/process.h"
#include "model/progress.h"
#include "model/resident.h"
#include "model/sites.h"
#include "model/warnings.h"
#include "replay/loop.h"
#include "verdict/workers.h"

#include <math.h>

/* How far behind the clock a watch stays: longer than a block can take to be paired. */
#define WATCH_LAG_SECONDS 0.05

struct Analysis {
    Trace *trace;
    ReportOptions options;
    GPtrArray *subjects; /* in the order of the report's processes */
    Subject *main;
    Report *report;
};

static double time_of(const Trace *trace, const char *option, Moment moment, double otherwise) {
    const Marks *marks = &trace->marks;
    if (moment.kind == MOMENT_SECONDS) return moment.value;
    if (moment.kind == MOMENT_SHARE)
        return moment.value < 1 ? moment.value * trace->duration : INFINITY;
    if (moment.kind != MOMENT_MARK) return moment.kind == MOMENT_END ? INFINITY : otherwise;
    if (moment.value < 1) return 0;
    size_t index = count_up_to((double *)marks->counts->data, marks->counts->len, moment.value - 1);
    if (index == marks->counts->len)
        fail("%s mark:%.0f: the trace has %s", option, moment.value,
             format_plural(marks_before(marks, INFINITY), "mark"));
    return AT(double, marks->times, index);
}

static bool is_chosen(const Analysis *analysis, const Image *image) {
    return !analysis->options.pid || image->header.pid == analysis->options.pid;
}

static Subject *add_subject(Analysis *analysis, Image *image) {
    Subject *subject = subject_new(image, &analysis->options, report_add_process(analysis->report));
    g_ptr_array_add(analysis->subjects, subject);
    analysis->report->sampled |= image->header.sample_interval != 0;
    return subject;
}

static double fastest_growth(const Subject *subject) {
    double fastest = 0;
    FOR_EACH (Finding, finding, subject->verdicts.findings)
        if (finding->verdict == VERDICT_GROWING)
            fastest = fmax(fastest, finding->growth.per_second);
    return fastest;
}

static bool matters_more(const Subject *a, const Subject *b) {
    const Process *first = a->process, *second = b->process;
    if (fastest_growth(a) != fastest_growth(b)) return fastest_growth(a) > fastest_growth(b);
    if (first->judged != second->judged) return first->judged;
    bool marks = a->history->loop.ends_at_own_mark;
    if (marks != b->history->loop.ends_at_own_mark) return marks;
    if (first->heap_peak != second->heap_peak) return first->heap_peak > second->heap_peak;
    return first->start < second->start;
}

static void end_replay(Subject *subject) {
    g_clear_pointer(&subject->replay, replay_free);
    g_clear_pointer(&subject->history->loop.probes, g_array_unref);
}

/* Runs on a worker thread. Only the main process's sites are kept, unless all are wanted. */
static void analyse(void *data, void *context) {
    G_LOCK_DEFINE_STATIC(main_subject);
    TEXT_SCOPE;
    Subject *subject = data;
    Analysis *analysis = context;
    subject->replay = replay_new(subject->image, subject->history);
    replay_until(subject->replay, INFINITY);
    end_replay(subject);
    subject_judge(subject, subject->process->judged || !analysis->report->judged);
    describe_process(subject, analysis->trace);

    G_LOCK(main_subject);
    Subject *lesser = subject;
    if (!analysis->main || matters_more(subject, analysis->main))
        lesser = analysis->main, analysis->main = subject;
    G_UNLOCK(main_subject);
    if (lesser && !analysis->options.all_sites) subject_drop_sites(lesser);
}

/* What concerns the trace as a whole, once each process is judged. */
static void gather(Analysis *analysis) {
    Report *report = analysis->report;
    report->duration = analysis->trace->duration;
    report->iterations = marks_before(&report->marks, INFINITY);
    report->main = analysis->main ? analysis->main->process : NULL;
    g_autoptr(GPtrArray) each = g_ptr_array_new();
    FOR_EACH (Subject, subject, analysis->subjects)
        g_ptr_array_extend(each, subject->verdicts.findings, NULL, NULL);
    g_ptr_array_unref(report->findings);
    report->findings = merge_workers(each);
    warnings_gather(report, analysis->trace, analysis->subjects);
    find_retention(report, analysis->subjects);
}

Analysis *analysis_start(Trace *trace, const ReportOptions *options) {
    Report *report = report_new();
    report->path = g_strdup(trace->path);
    report->origin_ns = trace->origin_ns;
    report->at = options->at;
    report->all_frames = options->all_frames;
    marks_clear(&report->marks);
    report->marks = marks_share(&trace->marks);
    Analysis analysis = {trace, *options, g_ptr_array_new_with_free_func(subject_free), NULL,
                         report};
    return g_memdup2(&analysis, sizeof analysis);
}

Analysis *analysis_run(Trace *trace, const ReportOptions *options) {
    Analysis *analysis = analysis_start(trace, options);
    Report *report = analysis->report;
    double from = time_of(trace, "--from", options->from, 0),
           to = time_of(trace, "--to", options->to, INFINITY);
    report->moment = time_of(trace, "--at", options->at, INFINITY);
    if (from >= to) fail("--from must come before --to");
    if (from > trace->duration)
        fail("--from is past the end of the trace, which lasts %s",
             format_seconds(trace->duration));
    Job job = {fmin(to, trace->duration) - from, marks_before(&trace->marks, INFINITY),
               options->pid};
    FOR_EACH (Image, image, trace->images) {
        if (!is_chosen(analysis, image)) continue;
        Subject *subject = add_subject(analysis, image);
        History *history = subject->history;
        loop_find(&history->loop, image, &trace->marks, from, to);
        report->judged |= subject->process->judged = verdict_can_judge(history, &job);
        history->moment_time = report->moment;
        history->charts_sites = options->charts_sites;
        for (int i = 1; i <= CHART_POINTS; i++)
            APPEND(double, history->chart_times,
                   history->start + (history->end - history->start) * i / CHART_POINTS);
    }
    if (!analysis->subjects->len) fail("--pid: the trace has no process %d", options->pid);

    Progress *progress = options->progress ? progress_start(trace) : NULL;
    in_parallel(analysis->subjects, analyse, analysis);
    progress_stop(progress);
    gather(analysis);
    return analysis;
}

static void follow(const Analysis *analysis, Subject *subject, double horizon) {
    Image *image = subject->image;
    History *history = subject->history;
    bool running = image->running;
    loop_extend(&history->loop, &analysis->trace->marks, image->start,
                running ? horizon : image_end(image));
    replay_until(subject->replay, running ? horizon : INFINITY);
    /* An end in between is for the next refresh to find. */
    history->running = image->running = running;
    subject->process->judged = !history->loop.too_short;
    subject_judge(subject, subject->process->judged);
    describe_process(subject, analysis->trace);
    if (running) return;
    end_replay(subject);
    subject_drop_sites(subject);
}

void analysis_follow(Analysis *analysis) {
    Trace *trace = analysis->trace;
    double horizon = trace_now(trace) - WATCH_LAG_SECONDS;
    trace_refresh(trace);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    FOR_EACH (Subject, subject, analysis->subjects) g_hash_table_add(known, subject->image);
    FOR_EACH (Image, image, trace->images) {
        if (g_hash_table_contains(known, image) || !is_chosen(analysis, image)) continue;
        Subject *subject = add_subject(analysis, image);
        subject->replay = replay_new(image, subject->history);
    }

    analysis->report->judged = false;
    analysis->main = NULL;
    FOR_EACH (Subject, subject, analysis->subjects) {
        if (subject->replay) follow(analysis, subject, horizon);
        analysis->report->judged |= subject->process->judged;
        if (!analysis->main || matters_more(subject, analysis->main)) analysis->main = subject;
    }
    gather(analysis);
    warnings_add_symbols(analysis->report);
}

const Report *analysis_report(const Analysis *analysis) { return analysis->report; }

void analysis_name_sites(Analysis *analysis, const Process *process, SiteQuery query) {
    name_sites(analysis->subjects->pdata[process->name.number], query);
}

Report *analysis_finish(Analysis *analysis) {
    Report *report = analysis->report;
    warnings_add_symbols(report);
    g_ptr_array_unref(analysis->subjects);
    trace_free(analysis->trace);
    g_free(analysis);
    return report;
}
