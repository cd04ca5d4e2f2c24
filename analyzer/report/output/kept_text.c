#include "report/output/kept_text.h"

#include "base/format.h"
#include "report/output/labels.h"
#include "report/output/text_finding.h"

#include <math.h>

/* Every program loads and caches a little. Less than this is not worth a line, or a headline. */
enum { WORTH_A_LINE = 64 << 10, WORTH_A_HEADLINE = 1 << 20 };
enum { MOST_LOST_LINES = 3 };

static const char *place_of(const Report *report, const Kept *kept) {
    const char *place = kept->line ? frame_summary(kept->line) : "an unknown stack";
    if (!g_str_equal(kept->domain, "heap")) place = text("%s, in %s", place, kept->domain);
    const Process *process = report->processes->pdata[kept->process];
    return report->processes->len > 1 ? text("%s, of %s", place, process_program(process)) : place;
}

static const char *amount_of(double bytes, double estimated) {
    return text("%s%s", is_estimate(estimated, bytes) ? "about " : "", format_bytes(bytes));
}

static void put_kind(Screen *screen, const Report *report, Kind kind, const char *title) {
    const Kept *largest = NULL;
    double total = 0, estimated = 0, longer_by = 0;
    FOR_EACH_VALUE (Kept, kept, report->kept) {
        if (kept->kind != kind) continue;
        total += kept->bytes, estimated += kept->estimated;
        longer_by = longer_by ?: kept->longer_by;
        if (!largest && kept->stack) largest = kept;
    }
    if (!largest || (total < WORTH_A_LINE && !longer_by)) return;
    const char *most = g_str_equal(format_bytes(largest->bytes), format_bytes(total))
                           ? ""
                           : text(", of which %s", amount_of(largest->bytes, largest->estimated));
    put_paragraph(screen, PLAIN,
                  text("%s: %s%s at %s.%s", title, amount_of(total, estimated), most,
                       place_of(report, largest),
                       longer_by ? text(" It still rises; a run %s times as long would settle it.",
                                        format_count(ceil(longer_by)))
                                 : ""));
}

static const char *lost_amount(const LostStack *lost) {
    return text("%s in %s%s", format_bytes(lost->bytes), format_plural(lost->blocks, "block"),
                lost->indirect_bytes > 0
                    ? text(", which hold %s more", format_bytes(lost->indirect_bytes))
                    : "");
}

/* Many libraries lose a little as they set themselves up, so theirs share a line. */
static void put_lost_once(Screen *screen, const Report *report) {
    guint lines = 0, others = 0;
    double bytes = 0;
    FOR_EACH_VALUE (LostStack, lost, report->lost) {
        double all = lost->bytes + lost->indirect_bytes;
        if (lost->is_in_finding) continue;
        if ((stack_is_users(lost->stack) || all >= WORTH_A_LINE) && lines++ < MOST_LOST_LINES)
            put_paragraph(
                screen, PLAIN,
                text("Lost once: %s, from %s.", lost_amount(lost), stack_summary(lost->stack)));
        else
            others++, bytes += all;
    }
    if (others)
        put(screen, DIM, "Lost once: %s from %s; seep report --lost lists all.\n",
            format_bytes(bytes), format_plural(others, lines ? "other stack" : "stack"));
}

void put_kept(Screen *screen, const Report *report, bool with_lost) {
    TEXT_SCOPE;
    put_kind(screen, report, KIND_LOADED, "Loaded");
    put_kind(screen, report, KIND_BOUNDED, "Bounded");
    put_kind(screen, report, KIND_SLIGHT, "Slight");
    if (with_lost) put_lost_once(screen, report);
}

const char *kept_headline(const Report *report) {
    FOR_EACH_VALUE (Kept, kept, report->kept)
        if (kept->line && (kept->bytes >= WORTH_A_HEADLINE ||
                           (kept->kind == KIND_LOST_ONCE && stack_is_users(kept->stack))))
            return text("%s %s at %s", amount_of(kept->bytes, kept->estimated),
                        kind_name(kept->kind), frame_summary(kept->line));
    return NULL;
}

void put_lost(Screen *screen, const Report *report, guint in_full) {
    guint count = 0;
    FOR_EACH_VALUE (LostStack, lost, report->lost) {
        TEXT_SCOPE;
        put(screen, YELLOW, "LOST");
        put(screen, BOLD, "  %s  %s", lost->domain, lost_amount(lost));
        if (count++ >= in_full) {
            put(screen, PLAIN, "  %s\n", stack_summary(lost->stack));
            continue;
        }
        put(screen, PLAIN, "\n");
        put_stack(screen, lost->stack);
    }
}
