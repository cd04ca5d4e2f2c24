#include "report/model/model.h"

#include "base/format.h"
#include "replay/past.h"
#include "replay/stops.h"
#include "report/model/internal.h"
#include "report/model/leaks.h"
#include "report/verdict/job.h"
#include "report/verdict/kinds.h"
#include "report/verdict/workers.h"
#include "trace/refresh.h"

#include <math.h>

/* How far behind the clock a watch stays: longer than a block can take to be paired. */
#define WATCH_LAG_SECONDS 0.05
enum { MOST_TRIES = 5 }; /* to read a trace that is being compacted */

struct Analysis {
    Trace *trace;
    ReportOptions options;
    GPtrArray *all_recorded; /* in the order of the report's processes */
    Recorded *main;
    double from, to; /* the span that was chosen */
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

static Recorded *add_recorded(Analysis *analysis, Image *image) {
    Recorded *recorded =
        recorded_new(image, &analysis->options, report_add_process(analysis->report));
    g_ptr_array_add(analysis->all_recorded, recorded);
    analysis->report->sampled |= image->header.sample_interval != 0;
    return recorded;
}

static double fastest_growth(const Recorded *recorded) {
    const Finding *unexplained = recorded->verdicts.resident_check.unexplained;
    double fastest = unexplained && unexplained->is_material ? unexplained->growth.per_second : 0;
    FOR_EACH (Finding, finding, recorded->verdicts.findings)
        if (finding->kind >= KIND_GROWING) fastest = fmax(fastest, finding->growth.per_second);
    return fastest;
}

static bool matters_more(const Recorded *a, const Recorded *b) {
    const Process *first = a->process, *second = b->process;
    if (fastest_growth(a) != fastest_growth(b)) return fastest_growth(a) > fastest_growth(b);
    if (first->workload.standing.is_step != second->workload.standing.is_step)
        return second->workload.standing.is_step;
    if (first->judged != second->judged) return first->judged;
    if (a->history->makes_marks != b->history->makes_marks) return a->history->makes_marks;
    if (first->heap_peak != second->heap_peak) return first->heap_peak > second->heap_peak;
    return first->start < second->start;
}

/* The times that were typed, and those that a checkpoint could answer. */
static void note_if_moved(Recorded *recorded, const char *option, double asked, double used) {
    if (asked != used)
        image_warn(recorded->image,
                   text("%s %s has been compacted away; the nearest moment that is kept is %s",
                        option, format_seconds(asked), format_seconds(used)));
}

static void replay_and_judge(const Analysis *analysis, Recorded *recorded, bool wants_any_hint) {
    History *history = recorded->history;
    history->moment_time = analysis->report->moment;
    history->charts_sites = analysis->options.charts_sites;
    for (int i = 1; i <= CHART_POINTS; i++)
        APPEND(double, history->chart_times,
               history->start + (history->end - history->start) * i / CHART_POINTS);
    Replay *replay = replay_new(recorded->image, history);
    double from = analysis->from, to = analysis->to;
    past_chart(replay);
    past_moment(replay);
    past_select(replay, &from, &to);
    note_if_moved(recorded, "--at", analysis->report->moment, history->moment_time);
    note_if_moved(recorded, "--from", analysis->from, from);
    note_if_moved(recorded, "--to", analysis->to, to);
    Marks marks = trace_marks_for(analysis->trace, recorded->image);
    stops_plan(history, recorded->image, &marks, from, to);
    marks_clear(&marks);
    replay_until(replay, INFINITY);
    replay_free(replay);
    recorded_judge(recorded, analysis->trace, wants_any_hint);
    describe_process(recorded);
    recorded->is_overtaken |= analysis->trace->bound.bound && image_is_overtaken(recorded->image);
}

/* Runs on a worker thread. Only the sites of the likely main process are kept, unless all are
 * wanted. Packed processes can be very many, so even then they are replayed when they are needed.
 */
static void analyse(void *data, void *context) {
    G_LOCK_DEFINE_STATIC(main_recorded);
    TEXT_SCOPE;
    Recorded *recorded = data;
    Analysis *analysis = context;
    replay_and_judge(analysis, recorded, false);
    if (!analysis->options.all_sites || recorded->image->packed) {
        G_LOCK(main_recorded);
        Recorded *lesser = recorded;
        if (!analysis->main || matters_more(recorded, analysis->main))
            lesser = analysis->main, analysis->main = recorded;
        G_UNLOCK(main_recorded);
        if (lesser) recorded_shrink(lesser);
    }
}

/* Images come in the order that they began. */
static GArray *job_images(const GPtrArray *all_recorded) {
    TEXT_SCOPE;
    GArray *images = ARRAY_OF(JobImage);
    g_autoptr(GHashTable) latest =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL); /* indexes, plus one */
    FOR_EACH (Recorded, recorded, all_recorded) {
        const TraceHeader *header = &recorded->image->header;
        const char *name = text("%s %d", header->host, header->pid);
        int starter =
            GPOINTER_TO_INT(g_hash_table_lookup(latest, text("%s %d", header->host, header->ppid))
                                ?: g_hash_table_lookup(latest, name));
        APPEND(JobImage, images, &recorded->process->workload, starter - 1, !*header->forked_from,
               header->ended == END_EXIT);
        g_hash_table_insert(latest, g_strdup(name), GINT_TO_POINTER(images->len));
    }
    return images;
}

static void settle(Recorded *recorded, Standing standing) {
    recorded->process->workload.standing = recorded->verdicts.workload.standing = standing;
    kinds_settle(&recorded->verdicts);
    recorded->process->has_findings = false;
    FOR_EACH (Finding, finding, recorded->verdicts.findings)
        recorded->process->has_findings |= finding_is_shown(finding);
}

/* What each process is to the others can be told only once all are judged. */
static void choose_main(Analysis *analysis) {
    Report *report = analysis->report;
    g_autoptr(GArray) images = job_images(analysis->all_recorded);
    Job job = job_of(images);
    report->judged = job.is_judged;
    report->unjudged =
        job.is_judged && job.unjudged >= 0 ? report->processes->pdata[job.unjudged] : NULL;
    analysis->main = NULL;
    for (guint i = 0; i < images->len; i++) {
        Recorded *recorded = analysis->all_recorded->pdata[i];
        int starter = AT(JobImage, images, i).starter;
        describe_master(recorded->process, starter < 0 ? NULL : report->processes->pdata[starter]);
        settle(recorded, recorded->process->workload.standing);
        if (!analysis->main || matters_more(recorded, analysis->main)) analysis->main = recorded;
    }
}

/* Replays it if its sites were dropped. What it is to the other processes stays as it was. */
static void judge_again(const Analysis *analysis, Recorded *recorded, bool wants_any_hint) {
    Standing standing = recorded->process->workload.standing;
    if (recorded->namer) {
        recorded_judge(recorded, analysis->trace, wants_any_hint);
        describe_process(recorded);
    } else {
        recorded_restart(recorded);
        replay_and_judge(analysis, recorded, wants_any_hint);
    }
    settle(recorded, standing);
}

/* The main process needs its sites. If none is judged, its hints are all that the report has. */
static void finish_main(Analysis *analysis) {
    Recorded *main = analysis->main;
    g_assert(main);
    bool wants_hints = !analysis->report->judged || main->process == analysis->report->unjudged;
    if (!main->namer || wants_hints) judge_again(analysis, main, wants_hints);
}

static void gather_findings(Analysis *analysis) {
    Report *report = analysis->report;
    g_autoptr(GPtrArray) shown = g_ptr_array_new(), slight = g_ptr_array_new(),
                         totals = g_ptr_array_new(), unexplained = g_ptr_array_new();
    FOR_EACH (Recorded, recorded, analysis->all_recorded) {
        FOR_EACH (Finding, finding, recorded->verdicts.findings)
            if (finding_is_shown(finding))
                g_ptr_array_add(shown, finding);
            else if (finding->kind == KIND_SLIGHT)
                g_ptr_array_add(slight, finding);
        const ResidentCheck *check = &recorded->verdicts.resident_check;
        if (check->total && check->total->is_material) g_ptr_array_add(totals, check->total);
        if (check->unexplained && check->unexplained->is_material)
            g_ptr_array_add(unexplained, check->unexplained);
    }
    g_ptr_array_unref(report->findings);
    g_ptr_array_unref(report->slight);
    g_clear_pointer(&report->resident_growth, finding_free);
    g_clear_pointer(&report->unexplained, finding_free);
    report->resident_growth = merge_all(totals);
    Finding *rest = report->unexplained = merge_all(unexplained);
    if (rest && isnan(rest->growth.per_iteration) && !isnan(rest->growth.per_pass))
        rest->is_inferred = true, rest->growth.per_iteration = rest->growth.per_pass;
    report->findings = merge_workers(shown);
    report->slight = merge_workers(slight);
}

/* What concerns the trace as a whole, once each process is judged. */
static void gather(Analysis *analysis) {
    Report *report = analysis->report;
    report->duration = analysis->trace->duration;
    report->iterations = marks_before(&report->marks, INFINITY);
    report->main = analysis->main ? analysis->main->process : NULL;
    gather_findings(analysis);
    find_leaks(report);
    gather_kept(report, analysis->all_recorded);
    gather_suppressed(report, analysis->all_recorded, analysis->options.suppressions);
    warnings_gather(report, analysis->trace, analysis->all_recorded);
    find_retention(report, analysis->all_recorded);
    sum_job_memory(report, analysis->all_recorded);
}

Analysis *analysis_start(Trace *trace, const ReportOptions *options) {
    Report *report = report_new();
    report->path = g_strdup(trace->path);
    report->origin_ns = trace->origin_ns;
    report->at = options->at;
    report->is_one_domain = options->domain;
    report->all_frames = options->all_frames;
    marks_clear(&report->marks);
    report->marks = marks_share(&trace->marks);
    Analysis analysis = {trace, *options, g_ptr_array_new_with_free_func(recorded_free),
                         .report = report};
    return g_memdup2(&analysis, sizeof analysis);
}

static Analysis *judge_all(Trace *trace, const ReportOptions *options) {
    Analysis *analysis = analysis_start(trace, options);
    Report *report = analysis->report;
    analysis->from =
        time_of(trace, "--from", options->from, fmin(trace->load_start, trace->duration));
    analysis->to = time_of(trace, "--to", options->to, trace->load_end);
    report->moment = time_of(trace, "--at", options->at, INFINITY);
    if (analysis->from >= analysis->to) fail("--from must come before --to");
    if (analysis->from > trace->duration)
        fail("--from is past the end of the trace, which lasts %s",
             format_seconds(trace->duration));
    need_chosen(options, trace);
    FOR_EACH (Image, image, trace->images)
        if (is_chosen(&analysis->options, trace, image))
            add_recorded(analysis, image);
        else
            report->unchosen++;

    Progress *progress = options->progress ? progress_start(trace) : NULL;
    in_parallel(analysis->all_recorded, analyse, analysis);
    progress_stop(progress);
    choose_main(analysis);
    finish_main(analysis);
    return analysis;
}

static bool is_overtaken(const Analysis *analysis) {
    FOR_EACH (Recorded, recorded, analysis->all_recorded)
        if (recorded->is_overtaken) return true;
    return false;
}

/* A compactor that runs out of room does not wait for a reader. */
Analysis *analysis_run(Trace *trace, const ReportOptions *options) {
    Analysis *analysis = judge_all(trace, options);
    for (int tries = 1; tries < MOST_TRIES && is_overtaken(analysis); tries++) {
        g_autofree char *path = g_strdup(analysis->trace->path);
        report_free(analysis_finish(analysis));
        analysis = judge_all(trace_need(path), options);
    }
    gather(analysis);
    return analysis;
}

static void follow(const Analysis *analysis, Recorded *recorded, double horizon) {
    Image *image = recorded->image;
    History *history = recorded->history;
    bool running = image->running;
    Marks marks = trace_marks_for(analysis->trace, image);
    stops_plan(history, image, &marks, 0, running ? horizon : INFINITY);
    marks_clear(&marks);
    replay_until(recorded->replay, running ? horizon : INFINITY);
    /* An end in between is for the next refresh to find. */
    history->running = image->running = running;
    recorded_judge(recorded, analysis->trace, false);
    describe_process(recorded);
    if (running) return;
    g_clear_pointer(&recorded->replay, replay_free);
    recorded_drop_sites(recorded);
}

void analysis_follow(Analysis *analysis) {
    Trace *trace = analysis->trace;
    double horizon = trace_now(trace) - WATCH_LAG_SECONDS;
    trace_refresh(trace);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    FOR_EACH (Recorded, recorded, analysis->all_recorded) g_hash_table_add(known, recorded->image);
    FOR_EACH (Image, image, trace->images) {
        if (g_hash_table_contains(known, image) || !is_chosen(&analysis->options, trace, image))
            continue;
        Recorded *recorded = add_recorded(analysis, image);
        recorded->replay = replay_new(image, recorded->history);
    }

    FOR_EACH (Recorded, recorded, analysis->all_recorded)
        if (recorded->replay) follow(analysis, recorded, horizon);
    choose_main(analysis);
    gather(analysis);
    warnings_add_symbols(analysis->report);
}

const Report *analysis_report(const Analysis *analysis) { return analysis->report; }

void analysis_name_sites(Analysis *analysis, const Process *process, SiteQuery query) {
    TEXT_SCOPE;
    Recorded *recorded = analysis->all_recorded->pdata[process->name.number];
    bool was_dropped = !recorded->namer;
    if (was_dropped) judge_again(analysis, recorded, false);
    name_sites(recorded, query);
    if (was_dropped) recorded_shrink(recorded);
}

Report *analysis_finish(Analysis *analysis) {
    Report *report = analysis->report;
    if (is_overtaken(analysis)) warnings_gather(report, analysis->trace, analysis->all_recorded);
    warnings_add_symbols(report);
    g_ptr_array_unref(analysis->all_recorded);
    trace_free(analysis->trace);
    g_free(analysis);
    return report;
}
