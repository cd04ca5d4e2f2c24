#include "model/report.h"

#include "base/format.h"
#include "model/progress.h"
#include "model/resident.h"
#include "model/warnings.h"
#include "trace/notes.h"
#include "verdict/verdict.h"

#include <math.h>
#include <string.h>

/* How far behind the clock a watch stays: longer than a block can take to be paired. */
#define WATCH_LAG_SECONDS 0.05
#define HELPER_SECONDS 5

bool report_shows(const Report *report, const Process *process, int domain) {
    const Domain *known = process->replay->ledger->domains[domain];
    const char *name = process->image->domains[domain];
    return known && known->used && name &&
           (!report->options.domain || domain_matches(report->options.domain, name));
}

double process_peak(const Process *process, int domain) {
    const Domain *known = process->replay->ledger->domains[domain];
    return known ? (double)known->peak / (known->handles ? BLOCK_UNIT : 1) : 0;
}

char **process_arguments(const Process *process) {
    const TraceHeader *header = &process->image->header;
    GPtrArray *arguments = g_ptr_array_new();
    for (size_t at = 0, length; at < header->command_size; at += length + 1) {
        length = strnlen(header->command + at, header->command_size - at);
        g_ptr_array_add(arguments, g_utf8_make_valid(header->command + at, (gssize)length));
    }
    g_ptr_array_add(arguments, NULL);
    return (char **)g_ptr_array_free(arguments, false);
}

const char *process_ending(const Process *process) {
    if (process->out_of_memory) return "killed by SIGKILL (out of memory)";
    const char *signal = sigabbrev_np(process->end_code);
    if (strcmp(process->ended, "signal") == 0)
        return signal ? text("killed by SIG%s", signal)
                      : text("killed by signal %d", process->end_code);
    if (strcmp(process->ended, "exit") == 0)
        return process->end_code ? text("exited with %d", process->end_code) : "exited";
    if (strcmp(process->ended, "exec") == 0) return "replaced by exec";
    return process->image->running ? "still running" : "ended without exit (killed or crashed)";
}

const char *report_gap(const Report *report) {
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->incomplete) return warning->text;
    return NULL;
}

const char *report_advice(const Report *report) {
    return report->iterations > 0 ? "Run at least 10 iterations."
                                  : "Run its loop for a second or more, or call seep_mark() in "
                                    "each of 10 or more iterations.";
}

static void find_ending(const Trace *trace, Process *process) {
    static const char *const names[] = {"unknown", "exit", "exec", "signal", "signal"};
    const Image *image = process->image;
    process->ended =
        image->running && !image->header.ended ? "running" : names[image->header.ended];
    process->end_code = (int)image->header.end_code;
    process->out_of_memory = image->header.ended == END_OOM;
    if (image->running || image->header.ended) return;
    FOR_EACH (Image, parent, trace->images) {
        if (parent->header.pid != image->header.ppid ||
            strcmp(parent->header.host, image->header.host) != 0)
            continue;
        FOR_EACH_VALUE (Child, child, parent->children)
            if (child->reaped && child->outcome && child->pid == image->header.pid &&
                image_seconds(parent, (double)child->ticks) >= image->start) {
                process->ended = "signal";
                process->end_code = child->outcome;
                return;
            }
    }
}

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

static Process *add_process(Report *report, Image *image, Loop loop) {
    Process *process = g_new(Process, 1);
    *process = (Process){.image = image,
                         .replay = replay_new(image, loop, report->options.history),
                         .lost_bytes = -1,
                         .namer = namer_new(image),
                         .verdicts = g_byte_array_new(),
                         .findings = g_ptr_array_new_with_free_func(finding_free)};
    g_ptr_array_add(report->processes, process);
    report->sampled |= image->header.sample_interval != 0;
    return process;
}

static void free_process(void *data) {
    Process *process = data;
    replay_free(process->replay);
    g_clear_pointer(&process->namer, namer_free);
    notes_drop_definitions(process->image);
    g_byte_array_unref(process->verdicts);
    g_ptr_array_unref(process->findings);
    g_free(process);
}

static void drop_sites(Process *process) {
    ledger_drop_accounts(process->replay->ledger);
    g_clear_pointer(&process->replay->moment, g_array_unref);
    g_clear_pointer(&process->namer, namer_free);
    notes_drop_definitions(process->image);
}

static double fastest_growth(const Process *process) {
    double fastest = 0;
    FOR_EACH (Finding, finding, process->findings)
        if (finding->verdict == VERDICT_GROWING)
            fastest = fmax(fastest, finding->growth.per_second);
    return fastest;
}

static bool matters_more(const Process *a, const Process *b) {
    if (fastest_growth(a) != fastest_growth(b)) return fastest_growth(a) > fastest_growth(b);
    if (a->judged != b->judged) return a->judged;
    bool marks = a->replay->loop.ends_at_own_mark;
    if (marks != b->replay->loop.ends_at_own_mark) return marks;
    double first = process_peak(a, DOMAIN_HEAP), second = process_peak(b, DOMAIN_HEAP);
    return first != second ? first > second : a->image->start < b->image->start;
}

static void conclude(Report *report, Process *process) {
    const Replay *replay = process->replay;
    Axis axis = axis_for(replay, DOMAIN_HEAP);
    double peak_time =
        image_seconds(process->image, (double)replay->ledger->domains[DOMAIN_HEAP]->peak_ticks);
    process->resident = resident_at(
        replay, report->options.at.kind == MOMENT_PEAK ? peak_time : replay->moment_time);
    process->settled = resident_at(replay, axis.count ? axis.end : INFINITY);
    process->midway = resident_at(replay, (axis.start + axis.end) / 2);
    find_ending(report->trace, process);
    findings_in_process(report, process);
}

static void analyse(void *data, void *context) {
    G_LOCK_DEFINE_STATIC(main_process);
    Process *process = data;
    Report *report = context;
    replay_until(process->replay, INFINITY);
    ledger_drop_blocks(process->replay->ledger);
    g_clear_pointer(&process->replay->loop.probes, g_array_unref);
    conclude(report, process);

    G_LOCK(main_process);
    Process *lesser = process;
    if (!report->main || matters_more(process, report->main))
        lesser = report->main, report->main = process;
    G_UNLOCK(main_process);
    if (lesser && !report->options.all_sites) drop_sites(lesser);
}

Report *report_start(Trace *trace, const ReportOptions *options) {
    Report *report = g_new(Report, 1);
    *report = (Report){.trace = trace,
                       .options = *options,
                       .processes = g_ptr_array_new_with_free_func(free_process),
                       .findings = g_ptr_array_new_with_free_func(finding_free),
                       .warnings = ARRAY_OF(Warning),
                       .iterations = marks_before(&trace->marks, INFINITY)};
    return report;
}

/* A short-lived helper is not the subject: one outside a loop that the program marks, or one that
 * exited within moments in a far longer job, as a compiler does in a build. */
static bool can_judge(const Report *report, const Image *image, const Loop *loop, double span) {
    double life = image_end(image) - image->start;
    bool is_helper =
        report->iterations >= LOOP_MIN_MARKS
            ? life < span / 2
            : image->header.ended == END_EXIT && life < fmin(span / 10, HELPER_SECONDS);
    return !loop->too_short && (loop->by_marks || report->options.pid || !is_helper);
}

Report *report_build(Trace *trace, const ReportOptions *options) {
    Report *report = report_start(trace, options);
    double from = time_of(trace, "--from", options->from, 0),
           to = time_of(trace, "--to", options->to, INFINITY);
    double at = time_of(trace, "--at", options->at, INFINITY);
    if (from >= to) fail("--from must come before --to");
    if (from > trace->duration)
        fail("--from is past the end of the trace, which lasts %s",
             format_seconds(trace->duration));
    FOR_EACH (Image, image, trace->images) {
        if (options->pid && image->header.pid != options->pid) continue;
        Process *process = add_process(report, image, loop_find(image, &trace->marks, from, to));
        Replay *replay = process->replay;
        process->judged = can_judge(report, image, &replay->loop, fmin(to, trace->duration) - from);
        report->judged |= process->judged;
        replay->moment_time = at;
        for (int i = 1; i <= CHART_POINTS; i++)
            APPEND(double, replay->chart_times,
                   image->start + (image_end(image) - image->start) * i / CHART_POINTS);
    }
    if (!report->processes->len) fail("--pid: the trace has no process %d", options->pid);

    Progress *progress = options->progress ? progress_start(trace) : NULL;
    in_parallel(report->processes, analyse, report);
    progress_stop(progress);
    findings_merge(report);
    warnings_gather(report);
    return report;
}

void report_follow(Report *report) {
    Trace *trace = report->trace;
    double horizon = trace_now(trace) - WATCH_LAG_SECONDS;
    trace_refresh(trace);
    report->iterations = marks_before(&trace->marks, INFINITY);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    FOR_EACH (Process, process, report->processes) g_hash_table_add(known, process->image);
    FOR_EACH (Image, image, trace->images)
        if (!g_hash_table_contains(known, image) &&
            (!report->options.pid || image->header.pid == report->options.pid))
            add_process(report, image, loop_new());

    report->judged = true; /* so that processes too young to judge give no findings */
    FOR_EACH (Process, process, report->processes) {
        Image *image = process->image;
        if (!process->replay->loop.probes) continue; /* it has ended, and was read to its end */
        bool running = image->running;
        loop_extend(&process->replay->loop, image->start, running ? horizon : image_end(image));
        replay_until(process->replay, running ? horizon : INFINITY);
        process->judged = !process->replay->loop.too_short;
        image->running = running; /* an end in between is for the next refresh to find */
        conclude(report, process);
        if (running) continue;
        ledger_drop_blocks(process->replay->ledger);
        g_clear_pointer(&process->replay->loop.probes, g_array_unref);
        drop_sites(process);
    }
    report->judged = false;
    report->main = NULL;
    FOR_EACH (Process, process, report->processes) {
        report->judged |= process->judged;
        if (!report->main || matters_more(process, report->main)) report->main = process;
    }
    findings_merge(report);
    warnings_gather(report);
}

void report_free(Report *report) {
    g_ptr_array_unref(report->findings);
    g_ptr_array_unref(report->processes);
    g_array_unref(report->warnings);
    g_free(report);
}
