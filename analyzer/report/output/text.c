#include "report/output/text.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "report/output/churn.h"
#include "report/output/internal.h"
#include "report/output/kept_text.h"
#include "report/output/labels.h"
#include "report/output/scope_text.h"
#include "report/output/shortage_text.h"
#include "report/output/suppressed_text.h"
#include "report/output/text_finding.h"

#include <math.h>
#include <string.h>

enum { FULL_LEAKS = 3, BRIEF_LEAKS = 5, CHART_ROWS = 4, CHART_COLUMNS = 50, TREE_LINES = 8 };

/* So many of the files that would name frames, but are missing, are named at the top. */
enum { MOST_LACKING = 3 };

#define INCOMPLETE_VERDICT "the trace is incomplete, and what is missing from it may grow"

static void put_title(Screen *screen, const Report *report) {
    const Process *process = report_headline(report);
    put(screen, BOLD, "%s", command_text(process, screen->width / 2));
    put(screen, PLAIN, "   pid %d, %s", process->name.pid, process_life(process));
    if (report->iterations > 0)
        put(screen, PLAIN, ", %s", format_plural(report->iterations, "iteration"));
    if (report->processes->len > 1)
        put(screen, PLAIN, "; %s", format_plural(report->processes->len, "process"));
    put(screen, PLAIN, "\n");
    int others = 0;
    FOR_EACH (Process, other, report->processes)
        if (other != process && other->judged && process_was_killed(other) && others++ < 3)
            put(screen, PLAIN, "%s   pid %d, %s\n", command_text(other, screen->width / 2),
                other->name.pid, process_ending(other));
    if (process->was_attached)
        put(screen, PLAIN,
            "Attached in mid-life: only what was allocated from then on is counted.\n");
    if (report->unseen_heap) put_paragraph(screen, YELLOW, text("%s.", report_unseen_heap(report)));
    if (report->sampled)
        put(screen, YELLOW,
            "Sampled about every %s: heap figures are estimates, and ± is a 95%% interval.\n",
            format_bytes((double)process->sample_interval));
    int lacking = 0;
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->lacks_names && lacking++ < MOST_LACKING)
            put_paragraph(screen, YELLOW, text("%s.", warning->text));
    if (lacking > MOST_LACKING)
        put(screen, YELLOW, "The warnings name %s.\n",
            format_plural(lacking - MOST_LACKING, "more such file"));
    const char *gap = report_gap(report);
    if (gap) put_paragraph(screen, YELLOW, text("INCOMPLETE  %s", gap));
    put(screen, PLAIN, "\n");
}

static const Finding *first_leak(const Report *report) {
    return report->leaks->len ? ((Leak *)report->leaks->pdata[0])->whole : NULL;
}

static const Finding *first_growing(const Report *report) {
    const Finding *first = first_leak(report);
    return first && first->verdict == VERDICT_GROWING ? first : NULL;
}

static const char *holder_text(const Finding *finding) {
    const GArray *path = finding->held_by;
    if (finding->path) return text(", held by %s", finding->path);
    return path->len ? text(", held by %s", root_text(&AT(Hop, path, path->len - 1)))
           : finding->lost_bytes > 0 ? ", lost"
                                     : "";
}

/* What to add to "nothing grows" while some of the work is still to come. */
static const char *so_far(const Report *report) {
    FOR_EACH (Process, process, report->processes)
        if (process->running) return " so far";
    return "";
}

static bool has_doubts(const Report *report) {
    FOR_EACH (Finding, finding, report->findings)
        if (!finding_is_garbage(finding)) return true;
    return false;
}

static const char *verdict_line(const Report *report) {
    const Finding *first = first_growing(report);
    const Finding *unexplained = report_unexplained_alone(report);
    const char *gap = report_gap(report);
    if (unexplained)
        return text("UNEXPLAINED resident %s in %s%s", growth_text(&unexplained->growth, false),
                    finding_place(unexplained),
                    first ? text(", and %u more", report->leaks->len) : "");
    if (!first && gap) return "inconclusive: " INCOMPLETE_VERDICT;
    if (first)
        return text("GROWING %s %s in %s%s%s", first->domain,
                    growth_text(&first->growth, first->handles), finding_place(first),
                    holder_text(first),
                    report->leaks->len > 1 ? text(", and %u more", report->leaks->len - 1) : "");
    if (!report->judged) return text("inconclusive: %s", report_too_short(report));
    if (report->unjudged) return text("inconclusive: %s", report_unjudged(report));
    if (report_is_in_doubt(report)) {
        const Finding *doubt = first_leak(report);
        return text("inconclusive: %s %s in %s, but %s", doubt->domain,
                    growth_text(&doubt->growth, doubt->handles), stack_summary(doubt->stack),
                    doubt->doubt);
    }
    const Finding *pages = first_leak(report);
    if (pages && pages->page_cause)
        return text("nothing grows steadily; %s are %s in %s%s", format_bytes(pages->growth.live),
                    pages->domain, finding_place(pages), holder_text(pages));
    const char *retention = report->retention;
    if (retention) return text("nothing live grows. %s", retention);
    return text("nothing grows%s%s", has_doubts(report) ? " steadily" : "", so_far(report));
}

const char *text_headline(const Report *report) {
    if (report_out_of_memory(report)) return shortage_headline(report_out_of_memory(report));
    const char *kept = first_growing(report) || report_is_in_doubt(report) ? NULL : older_headline(report) ?: kept_headline(report),
               *line = verdict_line(report);
    return kept ? text("%s%s %s", line, g_str_has_suffix(line, ".") ? "" : ";", kept) : line;
}

/* A leak a twentieth the size of its domain's largest, or a hundredth of another's, gets one line.
 * The largest of the next domain, or the first handles, are then on the first screen. */
static bool deserves_space(const Report *report, const Finding *finding) {
    FOR_EACH (Leak, leak, report->leaks) {
        const Finding *other = leak->whole;
        if (other == finding) break;
        double margin = other->domain == finding->domain ? 20 : 100;
        bool outweighs = finding->handles
                             ? other->handles
                             : other->growth.per_second > margin * finding->growth.per_second;
        if (outweighs || other->verdict > finding->verdict) return false;
    }
    return true;
}

static void put_brief(Screen *screen, const Finding *finding) {
    bool growing = finding->verdict == VERDICT_GROWING;
    const char *verdict = verdict_label(finding);
    const char *rate =
        text("  %s  %s  ", finding->domain, growth_text(&finding->growth, finding->handles));
    const char *tail = shortened(holder_text(finding), screen->width / 2);
    int room = screen->width - (int)(strlen(verdict) + strlen(rate) + strlen(tail));
    put(screen, growing ? RED : YELLOW, "%s", verdict);
    put(screen, PLAIN, "%s%s%s\n", rate, shortened(finding_place(finding), MAX(room, 30)), tail);
}

/* Beside a verdict, what cannot change it gets one line for all. */
static bool is_quiet(const Report *report, const Finding *finding, int top) {
    return top == TEXT_DEFAULT_TOP && report->judged && !finding->is_material &&
           !finding->growth.kept && !finding->page_cause;
}

static void put_quiet(Screen *screen, const Report *report, int top) {
    const Finding *largest = NULL;
    guint count = 0;
    FOR_EACH (Leak, leak, report->leaks)
        if (is_quiet(report, leak->whole, top) && !count++) largest = leak->whole;
    if (largest)
        put_paragraph(
            screen, DIM,
            text("%s, such as %s %s in %s: %s. --top 0 shows all.",
                 count > 1 ? text("%u rises do not count", count) : "A rise does not count",
                 largest->domain, growth_text(&largest->growth, largest->handles),
                 stack_summary(largest->stack), largest->doubt));
}

static void put_leaks(Screen *screen, const Report *report, int top) {
    g_autoptr(GPtrArray) briefs = g_ptr_array_new();
    guint shown = 0, rest = 0,
          most = top == TEXT_DEFAULT_TOP ? FULL_LEAKS
                 : top                   ? (guint)top
                                         : G_MAXUINT;
    FOR_EACH (Leak, leak, report->leaks) {
        if (is_quiet(report, leak->whole, top)) continue;
        if (shown < most && (top != TEXT_DEFAULT_TOP || deserves_space(report, leak->whole))) {
            put_finding(screen, report, leak->whole, NULL);
            put(screen, PLAIN, "\n");
            shown++;
        } else {
            rest++;
            if (top == TEXT_DEFAULT_TOP) g_ptr_array_add(briefs, leak->whole);
        }
    }
    guint lines = 0;
    g_autoptr(GHashTable) domains = g_hash_table_new(NULL, NULL);
    FOR_EACH (Finding, brief, briefs) {
        bool new_domain =
            g_hash_table_add(domains, (void *)brief->domain) && brief->verdict == VERDICT_GROWING;
        if (lines >= BRIEF_LEAKS && !new_domain) continue;
        put_brief(screen, brief);
        lines++;
    }
    if (rest > lines)
        put(screen, DIM, "%s; --top 0 shows all.\n", format_plural(rest - lines, "smaller leak"));
    if (rest) put(screen, PLAIN, "\n");
    put_quiet(screen, report, top);
}

static void put_verdict(Screen *screen, const Report *report) {
    const char *retention = report->retention;
    if (report_unexplained_alone(report)) {
        put_finding(screen, report, report->unexplained, NULL);
        put(screen, PLAIN, "\n");
        return;
    }
    if (!first_growing(report) && report_gap(report))
        put(screen, YELLOW, "Verdict: inconclusive, as " INCOMPLETE_VERDICT ".\n");
    else if (!report->judged && !first_growing(report))
        put_paragraph(screen, YELLOW,
                      text("Verdict: inconclusive, as %s", report_too_short(report)));
    else if (!first_growing(report) && report->unjudged)
        put_paragraph(screen, YELLOW,
                      text("Verdict: inconclusive, as %s", report_unjudged(report)));
    else if (!first_growing(report) && report_is_in_doubt(report))
        put(screen, YELLOW, "Verdict: inconclusive, as something may grow.\n");
    else if (!first_growing(report) && report_hides_growth(report, NULL))
        put(screen, YELLOW, "All that grows%s is suppressed.\n",
            has_doubts(report) ? " steadily" : "");
    else if (!first_growing(report))
        put(screen, GREEN, "Nothing %sgrows%s%s.\n", retention ? "live " : "",
            has_doubts(report) ? " steadily" : "", so_far(report));
    if (retention) put_paragraph(screen, YELLOW, retention_text(report));
    if (!first_growing(report) || retention) put(screen, PLAIN, "\n");
}

static void put_resident(Screen *screen, const Resident *resident, bool has_older_heap) {
    const char *const names[] = {"heap",
                                 "free in the allocator",
                                 "mapped",
                                 "files",
                                 has_older_heap ? "older or other" : "other",
                                 "freed lazily"};
    const double parts[] = {resident->heap_live, resident->allocator_free, resident->mappings,
                            resident->files,     resident->other,          resident->lazy};
    g_autoptr(GString) sum = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i] >= resident->total / 100)
            g_string_append_printf(sum, "%s%s %s", sum->len ? " + " : "", format_bytes(parts[i]),
                                   names[i]);
    if (resident->total > 0)
        put_paragraph(screen, PLAIN,
                      text("Resident %s = %s", format_bytes(resident->total), sum->str));
}

static void put_totals(Screen *screen, const Report *report) {
    const Process *process = report->main;
    const char *scope = scope_text(report);
    put_kept(screen, report, true);
    put_suppressed(screen, report);
    if (scope) put_paragraph(screen, PLAIN, scope);
    g_autoptr(GPtrArray) peaks = peak_lines(report);
    FOR_EACH (char, line, peaks) put_paragraph(screen, PLAIN, line);
    put_resident(screen, report->at.kind ? &process->resident : &process->settled,
                 process->has_older_heap);
    if (report->processes->len > 1 &&
        report->job.totals[report->job.peak_point] > process->settled.total)
        put_paragraph(screen, PLAIN,
                      text("The job, with shared pages counted once: %s", job_text(report)));
}

void text_lost(Screen *screen, const Report *report) {
    put_title(screen, report);
    put_lost(screen, report, G_MAXUINT);
    guint unseen = 0;
    FOR_EACH (Process, process, report->processes) unseen += !process->lost.stacks;
    if (!report->lost->len && unseen < report->processes->len)
        put(screen, GREEN, "Nothing is lost%s.\n", unseen ? " where there is a snapshot" : "");
    if (unseen)
        put_paragraph(
            screen, YELLOW,
            text("No snapshot tells what %s lost. Record with --holders, and without --sample.",
                 report->processes->len > 1 ? format_plural(unseen, "process") : "it"));
}

void text_churn(Screen *screen, const Report *report, guint most) {
    put_title(screen, report);
    put_churn(screen, report, most);
}

void text_overview(Screen *screen, const Report *report, int top) {
    put_title(screen, report);
    put_shortage(screen, report);
    put_verdict(screen, report);
    put_leaks(screen, report, top);
    put_older(screen, report);
    put_totals(screen, report);
}

static void put_chart(Screen *screen, const Process *process, const Usage *usage) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const GArray *highs = usage->high;
    double peak = usage->peak;
    int margin = MAX(9, (int)g_utf8_strlen(usage->domain, -1));
    for (int row = CHART_ROWS; row--;) {
        put(screen, PLAIN, "%*s │", margin,
            row == CHART_ROWS - 1 ? format_amount(peak, usage->handles)
            : row                 ? ""
                                  : usage->domain);
        for (guint column = 0; column < CHART_COLUMNS; column++) {
            double high = 0;
            for (guint i = column * highs->len / CHART_COLUMNS;
                 i < (column + 1) * highs->len / CHART_COLUMNS; i++)
                high = fmax(high, AT(double, highs, i));
            long eighths = lround(ceil(high / peak * CHART_ROWS * 8)) - row * 8L;
            put(screen, PLAIN, "%s", bars[CLAMP(eighths, 0, 8)]);
        }
        put(screen, PLAIN, "\n");
    }
    put(screen, DIM, "%*s%-*s%10s\n", margin + 2, "", CHART_COLUMNS - 10,
        format_seconds(process->start), format_seconds(process->end));
}

/* That of the first finding, or else the first that held anything. */
static const Usage *usage_to_chart(const Report *report) {
    const Finding *first = report->at.kind ? NULL : first_growing(report);
    const Usage *chosen = NULL;
    FOR_EACH (Usage, usage, report->main->usages)
        if (usage->peak > 0 && (!chosen || (first && first->domain == usage->domain)))
            chosen = usage;
    return chosen;
}

static guint tree_lines(const Report *report, int top) {
    return top == 0 ? 0 : report->at.kind == MOMENT_UNSET ? TREE_LINES : 5 * TREE_LINES;
}

bool text_sites(const Report *report, int top, SiteQuery *query) {
    const Usage *usage = usage_to_chart(report);
    if (usage) *query = tree_sites(report, usage, tree_lines(report, top));
    return usage;
}

void text_report(Screen *screen, const Report *report, int top) {
    text_overview(screen, report, top);
    const Usage *usage = usage_to_chart(report);
    if (!usage) return;
    put(screen, PLAIN, "\n");
    put_chart(screen, report->main, usage);
    put(screen, PLAIN, "\n");
    tree_put(screen, report, usage, tree_lines(report, top));
}
