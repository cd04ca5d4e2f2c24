#include "report/output/html.h"

#include "report/output/churn.h"

#include "base/format.h"
#include "report/output/html_timeline.h"
#include "report/output/internal.h"
#include "report/output/json.h"
#include "report/output/labels.h"
#include "report/output/scope_text.h"
#include "report/output/shortage_text.h"
#include "report/output/suppressed_text.h"

#include <math.h>
#include <string.h>

/* Made by scripts/make/html.mk, in the build folder. */
__asm__(".pushsection .rodata\n"
        "page_template: .incbin \"page/page.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));
#define DATA_PLACE "@DATA@"

enum { LARGEST_PAGE = 4800000 };
/* The page is first tried with these, and then with fewer nodes until it fits. Findings and
 * processes give way only when few nodes are left. */
enum { MOST_NODES = 40000, MOST_FINDINGS = 200, MOST_PROCESSES = 100, NODES_PER_ITEM = 10 };
enum { MOST_SHARES = 64, MOST_WARNINGS = 50, MOST_MARKS = 500, MOST_LABELS = 500 };

static json_t *json_of_growth(const Growth *growth, bool handles) {
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "text", growth_text(growth, handles), "perSecond",
                     json_of_number(growth->per_second), "blocksPerIteration",
                     json_of_number(growth->blocks_per_iteration), "error",
                     json_of_number(growth->error), "live", json_of_number(growth->live));
}

static json_t *json_of_holders(const Finding *finding, FrameTable *frames) {
    if (!finding->has_holders) return json_null();
    json_t *path = json_array();
    FOR_EACH_VALUE (Hop, hop, finding->held_by)
        json_array_append_new(
            path, json_pack("{s:o, s:o}", "label", page_text(hop_text(hop)), "stack",
                            hop->root ? json_null() : frame_table_add_stack(frames, hop->stack)));
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "path", path, "type", page_text(finding->type),
        "container", page_text(finding->path), "types", page_text(types_sentence(finding)), "cause",
        page_text(loss_sentence(finding)), "cycle", page_text(cycle_text(finding)), "share",
        json_of_number(finding->root_share), "lost", json_of_number(finding->lost_bytes));
}

static json_t *json_of_remarks(const Report *report, const Finding *finding) {
    json_t *remarks = json_array();
    if (finding->stacks > 1)
        json_array_append_new(remarks,
                              json_sprintf("Sums %s%s.", format_plural(finding->stacks, "stack"),
                                           finding->rolled_up ? ", all below this path" : ""));
    g_autoptr(GPtrArray) sentences = finding_remarks(report, finding);
    FOR_EACH (char, sentence, sentences) json_array_append_new(remarks, page_text(sentence));
    return remarks;
}

static json_t *json_of_page_finding(const Report *report, const Finding *finding,
                                    FrameTable *frames) {
    json_t *shares = json_array(), *spark = json_array();
    for (guint i = 0; i < MIN(finding->shares->len, MOST_SHARES); i++) {
        const Share *share = &AT(Share, finding->shares, i);
        json_array_append_new(shares, json_pack("{s:i, s:o}", "pid", share->process.pid, "growth",
                                                json_of_growth(&share->growth, finding->handles)));
    }
    for (int i = 0; i < SPARK_POINTS; i++)
        json_array_append_new(spark, json_of_number(finding->spark[i]));
    json_t *parts = json_array();
    g_autoptr(GPtrArray) lines = part_lines(finding);
    for (guint i = 0; i < MIN(lines->len, MOST_SHARES); i++)
        json_array_append_new(parts, page_text(lines->pdata[i]));
    return json_pack("{s:o, s:s, s:o, s:i, s:b, s:o, s:o, s:o, s:o, s:[o, o], s:o, s:i, s:o, s:o}",
                     "parts", parts, "verdict",
                     finding == report->unexplained ? "unexplained"
                     : finding->growth.kept > 0 && finding->verdict != VERDICT_GROWING
                         ? "kept"
                         : verdict_name(finding->verdict),
                     "domain", page_text(finding->domain), "device", finding->device, "handles",
                     finding->handles, "summary", page_text(finding_place(finding)), "growth",
                     json_of_growth(&finding->growth, finding->handles), "stack",
                     frame_table_add_stack(frames, finding->stack), "spark", spark, "range",
                     json_of_number(finding->start), json_of_number(finding->end), "shares", shares,
                     "processes", finding->shares->len, "holders", json_of_holders(finding, frames),
                     "remarks", json_of_remarks(report, finding));
}

static void add_notice(json_t *notices, const char *kind, const char *sentence) {
    json_array_append_new(notices,
                          json_pack("{s:s, s:o}", "kind", kind, "text", page_text(sentence)));
}

static json_t *json_of_notices(const Report *report) {
    json_t *notices = json_array();
    if (report_out_of_memory(report))
        add_notice(notices, "remark", text("%s.", shortage_headline(report_out_of_memory(report))));
    if (older_headline(report)) add_notice(notices, "remark", text("%s.", older_headline(report)));
    if (!report->judged)
        add_notice(notices, "remark", text("Inconclusive: %s", report_too_short(report)));
    if (report->retention && !report->unexplained)
        add_notice(notices, "remark", retention_text(report));
    if (report->unseen_heap) add_notice(notices, "remark", text("%s.", report_unseen_heap(report)));
    if (report->sampled)
        add_notice(notices, "remark",
                   "Sampled: heap figures are estimates, and ± is a 95% interval.");
    g_autoptr(GPtrArray) suppressed = suppressed_sentences(report);
    for (guint i = 0; i < suppressed->len; i++) /* warnings are folded away, but for the first */
        add_notice(notices, i ? "warning" : "remark", suppressed->pdata[i]);
    guint count = report->warnings->len;
    for (guint i = 0; i < MIN(count, MOST_WARNINGS); i++) {
        const Warning *warning = &AT(Warning, report->warnings, i);
        add_notice(notices, warning->incomplete ? "incomplete" : "warning", warning->text);
    }
    if (count > MOST_WARNINGS)
        add_notice(notices, "warning", format_plural(count - MOST_WARNINGS, "more warning"));
    return notices;
}

static json_t *json_of_facts(const Report *report) {
    const Process *process = report_headline(report);
    json_t *facts =
        json_pack("[o]", json_sprintf("pid %d, %s", process->name.pid, process_life(process)));
    if (report->iterations > 0)
        json_array_append_new(facts, json_string(format_plural(report->iterations, "iteration")));
    if (report->processes->len > 1)
        json_array_append_new(facts, json_string(format_plural(report->processes->len, "process")));
    FOR_EACH (Usage, usage, report->main->usages)
        if (usage->peak > 0)
            json_array_append_new(facts,
                                  page_text(text("peak %s %s", usage->domain,
                                                 format_amount(usage->peak, usage->handles))));
    return facts;
}

static json_t *json_of_job(const Report *report) {
    json_t *parts = json_array();
    for (JobPart part = 0; part < JOB_PARTS; part++) {
        json_t *levels = json_array();
        for (int i = 0; i < CHART_POINTS; i++)
            json_array_append_new(levels, json_of_number(round(report->job.levels[part][i])));
        json_array_append_new(
            parts, json_pack("{s:s, s:o}", "name", job_part_name(part), "levels", levels));
    }
    return json_pack("{s:o, s:s, s:o}", "seconds", json_of_number(report->duration), "text",
                     job_text(report), "parts", parts);
}

/* Those with most calls, and then more that have short-lived blocks. */
static json_t *json_of_churn(const Report *report, FrameTable *frames) {
    enum { MOST_ROWS = 10 };
    g_autoptr(GPtrArray) all = churn_of(report, &(Churn){0});
    json_t *rows = json_array();
    for (guint i = 0; i < all->len && json_array_size(rows) < 2UL * MOST_ROWS; i++) {
        TEXT_SCOPE;
        const Churn *churn = all->pdata[i];
        if (i < MOST_ROWS || churn->short_lived > 0)
            json_array_append_new(rows, json_pack("{s:o, s:o, s:o, s:o, s:o}", "summary",
                                                  page_text(stack_summary(churn->stack)), "stack",
                                                  frame_table_add_stack(frames, churn->stack),
                                                  "calls", json_of_number(churn->calls),
                                                  "shortLived", json_of_number(churn->short_lived),
                                                  "bytes", json_of_number(churn->bytes)));
    }
    return rows;
}

static json_t *json_of_marks(const Marks *marks) {
    json_t *ticks = json_array(), *labels = json_array();
    guint count = marks->times->len, stride = count / MOST_MARKS + 1;
    for (guint i = (count - 1) % stride; i < count; i += stride)
        json_array_append_new(ticks,
                              json_pack("[o, o]", json_of_number(AT(double, marks->times, i)),
                                        json_of_number(AT(double, marks->counts, i))));
    for (guint i = 0; i < marks->labels->len; i += marks->labels->len / MOST_LABELS + 1) {
        const MarkLabel *label = &AT(MarkLabel, marks->labels, i);
        json_array_append_new(
            labels, json_pack("[o, o]", json_of_number(label->time), page_text(label->text)));
    }
    return json_pack("{s:o, s:o}", "ticks", ticks, "labels", labels);
}

/* The time that the `at` option names, or NAN. */
static double moment_of(const Report *report) {
    const GPtrArray *usages = report->main->usages;
    if (report->at.kind == MOMENT_UNSET) return NAN;
    if (report->at.kind != MOMENT_PEAK) return fmin(report->moment, report->duration);
    return usages->len ? ((Usage *)usages->pdata[0])->peak_time : NAN;
}

static json_t *json_of_page(const Report *report, const Timeline *timeline, guint top,
                            guint nodes) {
    guint items = MAX(1, nodes / NODES_PER_ITEM), growing = 0;
    guint most_findings = MIN(MIN(items, MOST_FINDINGS), top ? top : G_MAXUINT);
    FrameTable frames = frame_table_new();
    json_t *findings = json_array();
    if (report_unexplained_alone(report))
        json_array_append_new(findings, json_of_page_finding(report, report->unexplained, &frames)),
            most_findings++;
    FOR_EACH (Leak, leak, report->leaks) {
        const Finding *finding = leak->whole;
        growing += finding->verdict == VERDICT_GROWING;
        if (json_array_size(findings) < most_findings)
            json_array_append_new(findings, json_of_page_finding(report, finding, &frames));
    }
    Phase judged = report->judged ? report->main->workload.loops : (Phase){.end = report->duration};
    TEXT_SCOPE;
    json_t *page = json_pack(
        "{s:s, s:o, s:o, s:o, s:b, s:i, s:i, s:o, s:[o, o], s:o, s:o, s:o, s:O}", "version",
        SEEP_VERSION, "command", page_text(command_text(report->main, 120)), "facts",
        json_of_facts(report), "notices", json_of_notices(report), "judged", report->judged,
        "growing", growing, "inconclusive", report->leaks->len - growing, "findings", findings,
        "range", json_of_number(judged.start), json_of_number(judged.end), "at",
        json_of_number(moment_of(report)), "marks", json_of_marks(&report->marks), "timeline",
        timeline_json(timeline, &frames, nodes, MIN(items, MOST_PROCESSES)), "frames", frames.list);
    json_object_set_new(page, "scope", page_text(scope_text(report)));
    json_object_set_new(page, "churn", json_of_churn(report, &frames));
    json_object_set_new(page, "job", json_of_job(report));
    json_object_set_new(page, "inDoubt", json_boolean(report_is_in_doubt(report)));
    json_object_set_new(page, "hidesGrowth", json_boolean(report_hides_growth(report, NULL)));
    json_object_set_new(page, "pid", json_integer(report->main->name.pid));
    frame_table_clear(&frames);
    return page;
}

/* With no '<' in the data, no name can end the script element that holds it. */
static int append_escaped(const char *bytes, size_t size, void *page) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<')
            g_string_append(page, "\\u003c");
        else
            g_string_append_c(page, bytes[i]);
    return 0;
}

GString *html_page(const Report *report, guint top) {
    Timeline *timeline = timeline_new(report);
    const char *place = strstr(page_template, DATA_PLACE);
    GString *page = g_string_new_len(page_template, place - page_template);
    for (guint nodes = MOST_NODES;;) {
        json_auto_t *data = json_of_page(report, timeline, top, nodes);
        g_string_truncate(page, place - page_template);
        if (json_dump_callback(data, append_escaped, page, JSON_COMPACT | JSON_REAL_PRECISION(12)))
            fail("cannot encode the page's data");
        g_string_append(page, place + strlen(DATA_PLACE));
        if (page->len <= LARGEST_PAGE || nodes == 1) break;
        nodes = MIN(nodes,
                    json_array_size(json_object_get(json_object_get(data, "timeline"), "parents")));
        nodes = MAX(1, (guint)(0.8 * nodes * LARGEST_PAGE / (double)page->len));
    }
    timeline_free(timeline);
    return page;
}
