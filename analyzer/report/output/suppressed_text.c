#include "report/output/suppressed_text.h"

#include "base/format.h"
#include "report/output/labels.h"

/* Past so many, only those that hid growth get a sentence. */
enum { MOST_SENTENCES = 20, LONGEST_NAME = 60 };

static const char *sentence_of(const Suppressed *row) {
    const Hidden *hidden = &row->hidden;
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    if (row->growth)
        g_ptr_array_add(parts,
                        (char *)text("%sgrowth of %s",
                                     row->growth->verdict == VERDICT_GROWING ? "" : "inconclusive ",
                                     growth_text(&row->growth->growth, row->handles)));
    if (hidden->unfreed > 0)
        g_ptr_array_add(parts,
                        (char *)text("%s unfreed", format_amount(hidden->unfreed, row->handles)));
    if (hidden->lost > 0)
        g_ptr_array_add(parts, (char *)text("%s lost", format_bytes(hidden->lost)));
    return text("Suppressed: %s (%s:%d) hid %s in %s.",
                shortened(printable(row->name), LONGEST_NAME), row->file, row->line,
                parts->len ? format_list(parts, "and") : "only empty blocks", hidden->domain);
}

GPtrArray *suppressed_sentences(const Report *report) {
    GPtrArray *sentences = g_ptr_array_new();
    FOR_EACH_VALUE (Suppressed, row, report->suppressed)
        if (row->growth || sentences->len < MOST_SENTENCES)
            g_ptr_array_add(sentences, (char *)sentence_of(row));
    guint rest = report->suppressed->len - sentences->len;
    if (rest)
        g_ptr_array_add(
            sentences, (char *)text("Suppressed: %s, with no growth; seep report --json lists all.",
                                    format_plural(rest, "smaller amount")));
    return sentences;
}

void put_suppressed(Screen *screen, const Report *report) {
    g_autoptr(GPtrArray) sentences = suppressed_sentences(report);
    for (guint i = 0; i < sentences->len; i++) {
        bool grows = i < report->suppressed->len && AT(Suppressed, report->suppressed, i).growth;
        put_paragraph(screen, grows ? YELLOW : DIM, sentences->pdata[i]);
    }
}
