#include "report/output/metrics.h"

#include "base/format.h"
#include "report/output/labels.h"

#include <math.h>
#include <time.h>

/* These bound the series: only so many leaks get their own, and a label has so many characters. */
enum { MOST_LEAKS = 50, LONGEST_LABEL = 200 };

/* Prometheus refuses two series with the same labels, so those are summed. */
typedef struct {
    const char *labels; /* each after a comma */
    double value;
} Sample;

typedef struct {
    GString *out;
    const char *trace; /* the label that all series have, so that several files can be served */
    GArray *samples;   /* of the metric that is being gathered */
} Writer;

static const char *label(const char *name, const char *value) {
    g_autofree char *valid = g_utf8_make_valid(value ? value : "", -1);
    g_autoptr(GString) escaped = g_string_new(shortened(printable(valid), LONGEST_LABEL));
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    return text(",%s=\"%s\"", name, escaped->str);
}

static void add(Writer *writer, const char *labels, double value) {
    if (!isfinite(value)) return;
    FOR_EACH_VALUE (Sample, sample, writer->samples)
        if (g_str_equal(sample->labels, labels)) {
            sample->value += value;
            return;
        }
    APPEND(Sample, writer->samples, labels, value);
}

static void put_metric(Writer *writer, const char *name, const char *help) {
    g_string_append_printf(writer->out, "# HELP seep_%s %s\n# TYPE seep_%s gauge\n", name, help,
                           name);
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    FOR_EACH_VALUE (Sample, sample, writer->samples)
        g_string_append_printf(writer->out, "seep_%s{%s%s} %s\n", name, writer->trace + 1,
                               sample->labels,
                               g_ascii_formatd(number, sizeof number, "%.15g", sample->value));
    g_array_set_size(writer->samples, 0);
}

static void put_figure(Writer *writer, const char *name, double value, const char *help) {
    add(writer, "", value);
    put_metric(writer, name, help);
}

static const char *leak_labels(const Finding *leak) {
    const Frame *line = finding_line(leak);
    const char *holder = leak->path;
    if (!holder && leak->held_by->len)
        holder = hop_text(&AT(Hop, leak->held_by, leak->held_by->len - 1));
    return text("%s%s%s%s%s", label("domain", leak->domain),
                label("verdict", verdict_name(leak->verdict)),
                label("at", line ? brief_place(line) : finding_place(leak)),
                label("function", line && line->function ? brief_name(line) : NULL),
                label("holder", holder));
}

static void put_leaks(Writer *writer, const Report *report) {
    g_autoptr(GPtrArray) leaks = g_ptr_array_new();
    if (report_unexplained_alone(report)) g_ptr_array_add(leaks, report->unexplained);
    FOR_EACH (Leak, leak, report->leaks) g_ptr_array_add(leaks, leak->whole);
    add(writer, label("verdict", verdict_name(VERDICT_GROWING)), 0);
    add(writer, label("verdict", verdict_name(VERDICT_INCONCLUSIVE)), 0);
    FOR_EACH (Finding, leak, leaks) add(writer, label("verdict", verdict_name(leak->verdict)), 1);
    put_metric(writer, "leaks", "Leaks, with those that are too many for a series of their own.");

    g_ptr_array_set_size(leaks, (int)MIN(leaks->len, MOST_LEAKS));
    FOR_EACH (Finding, leak, leaks) add(writer, leak_labels(leak), finding_bytes_per_second(leak));
    put_metric(writer, "leak_bytes_per_second", "How fast a leak grows.");
    FOR_EACH (Finding, leak, leaks)
        if (leak->handles) add(writer, leak_labels(leak), leak->growth.per_second);
    put_metric(writer, "leak_handles_per_second", "How fast a leak of handles grows.");
    FOR_EACH (Finding, leak, leaks)
        add(writer, leak_labels(leak), leak->growth.live * (leak->handles ? leak->bytes_each : 1));
    put_metric(writer, "leak_live_bytes", "What a leak holds.");
}

static void put_levels(Writer *writer, const Report *report, bool handles) {
    FOR_EACH (Process, process, report->processes)
        FOR_EACH (Usage, usage, process->usages)
            if (process->running && usage->handles == handles)
                add(writer, label("domain", usage->domain), usage->live);
    put_metric(writer, handles ? "live_handles" : "live_bytes", "What the running processes hold.");
}

GString *metrics_text(const Report *report) {
    TEXT_SCOPE;
    g_autofree char *path = g_canonicalize_filename(report->path, NULL);
    g_autoptr(GArray) samples = ARRAY_OF(Sample);
    Writer writer = {g_string_new(NULL), label("trace", path), samples};
    put_leaks(&writer, report);
    put_levels(&writer, report, false);
    put_levels(&writer, report, true);
    double running = 0;
    FOR_EACH (Process, process, report->processes) running += process->running;
    static const char *const kinds[JOB_PARTS] = {"in_use", "copied", "free", "files"};
    for (JobPart part = 0; part < JOB_PARTS; part++)
        add(&writer, label("kind", kinds[part]),
            running ? round(report->job.levels[part][CHART_POINTS - 1]) : 0);
    put_metric(&writer, "job_resident_bytes",
               "Resident memory of all processes, with a shared page counted once.");
    put_figure(&writer, "running_processes", running, "Processes that are being recorded.");
    put_figure(&writer, "judged", report->judged, "1 once there is enough work to judge.");
    put_figure(&writer, "complete", !report_gap(report), "0 if something was not recorded.");
    put_figure(&writer, "report_timestamp_seconds", (double)time(NULL),
               "When this file was written.");
    return writer.out;
}
