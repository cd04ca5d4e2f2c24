#include "report/output/junit.h"

#include "base/format.h"
#include "report/output/kept_text.h"
#include "report/output/labels.h"
#include "report/output/text_finding.h"

enum { MOST_BLAMED = 10 };

static void put_uncovered(Screen *screen, const Outcome *outcome) {
    const Finding *first = outcome->findings->pdata[0];
    const char *place = !first->stack->depth && !first->mappings[0].name
                            ? ""
                            : text(" in %s%s", finding_place(first),
                                   outcome->findings->len > 1 ? ", and elsewhere" : "");
    put_paragraph(screen, YELLOW,
                  text("Not judged: %s%s. --max-growth %s=RATE would judge it.", outcome->summary,
                       place, first->domain));
}

void put_outcome(Screen *screen, const Report *report, const Outcome *outcome, GHashTable *shown) {
    static const char *const labels[] = {"PASS", "FAIL", "CANNOT JUDGE"};
    static const Style styles[] = {GREEN, RED, YELLOW};
    if (outcome->result == RESULT_UNCOVERED) return put_uncovered(screen, outcome);
    put(screen, styles[outcome->result], "%s", labels[outcome->result]);
    put(screen, PLAIN, "  %s: %s\n", outcome->name, outcome->summary);
    guint count = 0;
    FOR_EACH (Finding, finding, outcome->findings) {
        const Finding *whole = finding->leak ? finding->leak->whole : finding;
        if (!g_hash_table_add(shown, (void *)whole) || count++ >= MOST_BLAMED) continue;
        put(screen, PLAIN, "\n");
        put_finding(screen, report, whole, NULL);
    }
    if (count > MOST_BLAMED)
        put(screen, DIM, "and %s\n", format_plural(count - MOST_BLAMED, "smaller leak"));
    if (outcome->findings->len && !count)
        put(screen, DIM, "  It is part of what is shown above.\n");
    if (outcome->stack) {
        put(screen, PLAIN, "  The largest part comes from:\n");
        put_stack(screen, outcome->stack);
    }
    if (outcome->lists_lost)
        put_lost(screen, report, outcome->result == RESULT_FAIL ? MOST_BLAMED : 0);
    if (count || outcome->stack) put(screen, PLAIN, "\n");
}

/* g_markup_printf_escaped lets control characters through as references, which XML forbids. So
 * every text goes through `printable` first; a screen's text already has. */
static void put_case(GString *out, const Report *report, const Outcome *outcome) {
    static const char *const tags[RESULTS] = {NULL, "failure", "error", "skipped"};
    g_autofree char *start = g_markup_printf_escaped(
        "    <testcase classname=\"seep\" name=\"%s\" time=\"0\">", printable(outcome->name));
    g_string_append(out, start);
    if (outcome->result != RESULT_PASS) {
        Screen screen = screen_for(NULL);
        g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
        put_outcome(&screen, report, outcome, shown);
        g_autofree char *detail = g_string_free(screen.out, false);
        const char *tag = tags[outcome->result];
        g_autofree char *body = g_markup_printf_escaped("<%s message=\"%s\">%s</%s>", tag,
                                                        printable(outcome->summary), detail, tag);
        g_string_append(out, body);
    }
    g_string_append(out, "</testcase>\n");
}

void junit_write(const char *path, const Report *report, const GArray *outcomes) {
    guint counts[RESULTS] = {0};
    FOR_EACH_VALUE (Outcome, outcome, outcomes) counts[outcome->result]++;
    g_autoptr(GString) out =
        g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    g_string_append_printf(out,
                           "  <testsuite name=\"seep\" tests=\"%u\" failures=\"%u\" errors=\"%u\" "
                           "skipped=\"%u\" time=\"%.3f\">\n",
                           outcomes->len, counts[RESULT_FAIL], counts[RESULT_UNKNOWN],
                           counts[RESULT_UNCOVERED], report ? report->duration : 0);
    FOR_EACH_VALUE (Outcome, outcome, outcomes) put_case(out, report, outcome);
    g_string_append(out, "  </testsuite>\n</testsuites>\n");
    write_output(path, out->str, out->len);
}
