#include "report/output/scope_text.h"

#include "base/format.h"

#include <math.h>

enum { MOST_LOOPS = 3, MOST_HELPER_NAMES = 3, LONGEST_NAME = 24 };
/* A phase outside the loops is named if it has this share of the calls or of the time. */
#define WORTH_NAMING 0.05

const char *phase_kind_name(PhaseKind kind) {
    return (const char *[]){"judged", "judged", "loading", "start-up", "no loop"}[kind];
}

const char *skip_reason_name(SkipReason skip_reason) {
    return (const char *[]){NULL, "too short", "only start-up"}[skip_reason];
}

static void add_item(GString *list, const char *item) {
    g_string_append_printf(list, "%s%s", list->len ? "; " : "", item);
}

static const char *when(const Phase *phase) { return format_span(phase->start, phase->end); }

static const char *loop_text(const Phase *loop, bool needs_label) {
    if (loop->cpu > 0)
        return text("%s (%s of CPU time, with few calls)", when(loop), format_seconds(loop->cpu));
    if (!loop->label)
        return text("%s (%s)", when(loop), format_plural((int64_t)loop->calls, "call"));
    return text("%s (%s%s)", when(loop), format_plural(loop->iterations, "iteration"),
                needs_label && *loop->label ? text(" of '%s'", shortened(loop->label, LONGEST_NAME))
                                            : "");
}

/* Blocks that are lost again and again count in any phase. */
static bool is_judged_anyway(const Report *report, const Phase *phase) {
    FOR_EACH (Finding, finding, report->findings)
        if (finding->kind == KIND_LOST_AGAIN && finding->start < phase->end &&
            finding->end > phase->start)
            return true;
    return false;
}

/* How many processes are judged beside the main one, and when. */
typedef struct {
    guint count;
    Phase loops;
} Others;

static Others others_of(const Report *report) {
    Others others = {.loops.start = INFINITY};
    FOR_EACH (Process, process, report->processes) {
        if (process == report->main || !process->judged) continue;
        others.count++;
        others.loops.start = fmin(others.loops.start, process->workload.loops.start);
        others.loops.end = fmax(others.loops.end, process->workload.loops.end);
    }
    return others;
}

const char *in_main_process(const Report *report) {
    return others_of(report).count || report_headline(report) != report->main
               ? text(", in pid %d", report->main->name.pid)
               : "";
}

static bool waits_for(const Phase *phase, const Others *others) {
    double middle = (phase->start + phase->end) / 2;
    return others->loops.start <= middle && middle <= others->loops.end;
}

static void add_phases(GString *judged, GString *left_out, const Report *report,
                       const Others *others) {
    const Process *process = report->main;
    const Workload *all = &process->workload;
    int loops = 0, named = 0;
    FOR_EACH_VALUE (Phase, phase, process->phases) loops += phase_is_judged(phase);
    FOR_EACH_VALUE (Phase, phase, process->phases) {
        bool is_busy = phase->calls >= WORTH_NAMING * all->calls,
             is_long = phase->end - phase->start >= WORTH_NAMING * (all->end - all->start);
        if (phase_is_judged(phase) && named++ < MOST_LOOPS)
            add_item(judged, loop_text(phase, loops > 1));
        else if (phase->kind == PHASE_LOADING && is_judged_anyway(report, phase))
            add_item(judged, text("what was lost in %s", loop_text(phase, true)));
        else if (phase->kind == PHASE_LOADING)
            add_item(left_out, text("loading, %s", loop_text(phase, true)));
        else if (phase->kind == PHASE_START_UP && phase->start <= all->start)
            add_item(left_out, "start-up");
        else if (phase->kind == PHASE_NO_LOOP &&
                 (is_busy || (is_long && !waits_for(phase, others))))
            add_item(left_out, text("%s (%s)", when(phase), is_busy ? "no loop" : "nearly idle"));
    }
    if (loops > MOST_LOOPS) add_item(judged, format_plural(loops - MOST_LOOPS, "more loop"));
}

static int by_calls(const void *a, const void *b) {
    return COMPARE((*(Process **)b)->workload.calls, (*(Process **)a)->workload.calls);
}

/* "4 processes with no loop (cc1, ld, sh, …)", the busiest first. */
static const char *helpers_text(GPtrArray *helpers) {
    g_ptr_array_sort(helpers, by_calls);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Process, helper, helpers) {
        const char *name = process_program(helper);
        name =
            g_intern_string(names->len < MOST_HELPER_NAMES ? shortened(name, LONGEST_NAME) : "…");
        if (!g_ptr_array_find(names, name, NULL)) g_ptr_array_add(names, (char *)name);
        if (names->len > MOST_HELPER_NAMES) break;
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return text("%s with no loop (%s)", format_plural(helpers->len, "process"), list);
}

const char *scope_text(const Report *report) {
    if (!report->judged) return NULL;
    g_autoptr(GString) judged = g_string_new(NULL), left_out = g_string_new(NULL);
    Others others = others_of(report);
    add_phases(judged, left_out, report, &others);
    if (judged->len) g_string_append(judged, in_main_process(report));
    g_autoptr(GPtrArray) helpers = g_ptr_array_new();
    FOR_EACH (Process, process, report->processes)
        if (!process->judged) g_ptr_array_add(helpers, process);
    if (others.count)
        add_item(judged,
                 text("%s, in %s", when(&others.loops),
                      format_plural(others.count, judged->len ? "other process" : "process")));
    if (!judged->len) add_item(judged, "what each program that it ran left behind");
    guint running = 0;
    FOR_EACH (Process, process, report->processes) running += process->running;
    if (running)
        add_item(left_out,
                 text("what is still to come in %s", format_plural(running, "running process")));
    if (helpers->len) add_item(left_out, helpers_text(helpers));
    if (report->unchosen)
        add_item(left_out, text("%s, as you chose", format_plural(report->unchosen, "process")));
    return left_out->len ? text("Judged: %s. Left out: %s.", judged->str, left_out->str)
                         : text("Judged: %s.", judged->str);
}
