/* Folded stacks, as flame graph tools read them: frames outermost first, then the amount. */
#include "base/format.h"
#include "report/output/export.h"

#include <inttypes.h>
#include <string.h>

/* The format has no escapes: ';' parts frames, and a number after a space is read as a count. */
static char *label_of(const Frame *frame) {
    TEXT_SCOPE;
    const char *name = frame_name(frame);
    char *label =
        g_strdup(printable(frame->file ? text("%s (%s)", name, frame_place(frame)) : name));
    char *space = strrchr(label, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")]) *space = '_';
    return g_strdelimit(label, ";", ',');
}

static char *line_of(const Stack *stack, GHashTable *labels) {
    GString *line = g_string_new(stack->depth ? NULL : "(no stack)");
    for (int i = stack->depth; i--;) {
        const Frame *frame = stack->frames[i];
        char *label = g_hash_table_lookup(labels, frame);
        if (!label) g_hash_table_insert(labels, (void *)frame, label = label_of(frame));
        g_string_append(line, label);
        if (i) g_string_append_c(line, ';');
    }
    return g_string_free(line, false);
}

typedef struct {
    char *frames;
    int64_t amount;
} Line;

static int by_frames(const void *a, const void *b) {
    return strcmp(((Line *)a)->frames, ((Line *)b)->frames);
}

void folded_write(GString *out, const Export *export) {
    g_autoptr(GHashTable) labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) lines = ARRAY_OF(Line);
    FOR_EACH (Process, process, export->processes)
        FOR_EACH (Site, site, process->sites)
            if (site_amount(site, false) > 0)
                APPEND(Line, lines, line_of(site->stack, labels), site_amount(site, false));
    g_array_sort(lines, by_frames);
    for (guint i = 0; i < lines->len; i++) {
        Line *line = &AT(Line, lines, i);
        if (i + 1 < lines->len && by_frames(line, line + 1) == 0)
            line[1].amount += line->amount;
        else
            g_string_append_printf(out, "%s %" PRId64 "\n", line->frames, line->amount);
        g_free(line->frames);
    }
}
