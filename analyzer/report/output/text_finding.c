#include "report/output/text_finding.h"

#include "base/format.h"
#include "report/output/internal.h"
#include "report/output/labels.h"
#include "trace_format.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_FRAMES = 7, MOST_HOPS = 8, MOST_WORKERS = 4, MOST_PARTS = 4 };

static bool is_detail(const Frame *frame) {
    return frame->flags & IS_INLINED && !(frame->flags & IS_USER);
}

/* Lower is shown sooner: the allocation, the user's line and the innermost Python line; the frames
 * above the allocation; what the user's line called; and then the user's callers. What a library
 * inlined comes last. */
static void rank_frames(const Frame **frames, int count, int *ranks) {
    int user = -1, python = 0;
    while (python < count && !(frames[python]->flags & IS_SCRIPT)) python++;
    for (int i = 0; i < count; i++)
        if (frames[i]->flags & IS_USER &&
            (user < 0 || (frames[i]->flags & ~frames[user]->flags & IS_SCRIPT)))
            user = i;
    for (int i = 0, callees = 0, callers = 0; i < count; i++) {
        if (frames[i] == cut_frame() || i == user || i == python)
            ranks[i] = 0;
        else if (user >= 0 && i > user)
            ranks[i] = frames[i]->flags & IS_USER ? 3 + callers++ : G_MAXINT;
        else if (i && i != user - 1 && is_detail(frames[i]))
            ranks[i] = TRACE_MAX_DEPTH + i;
        else
            ranks[i] = i == user - 1 ? MIN(3, callees) : callees++;
    }
}

/* Recursion repeats a frame. A library's overloads and wrappers repeat a name. */
static bool repeats(const Frame *inner, const Frame *frame) {
    return inner == frame || (!((inner->flags | frame->flags) & (IS_USER | IS_SCRIPT)) &&
                              g_str_equal(brief_name(inner), brief_name(frame)));
}

static void put_frame(Screen *screen, const Frame *frame, int name_width, int place_width) {
    const char *name =
        screen->whole_stacks ? frame_name(frame) : shortened(brief_name(frame), name_width);
    const char *place = screen->whole_stacks ? frame_place(frame) : brief_place(frame);
    Style style = frame->flags & IS_USER ? BOLD : PLAIN;
    put(screen, style, "    %s%*s  %s", name, (int)MAX(0, name_width - g_utf8_strlen(name, -1)), "",
        place);
    put(screen, DIM, "%*s%s\n",
        place_width ? (int)MAX(0, place_width - g_utf8_strlen(place, -1)) + 2 : 0, "",
        frame->module && frame->function ? shortened(module_name(frame->module), 32) : "");
}

void put_stack(Screen *screen, const Stack *stack) {
    g_autofree const Frame **frames = g_new(const Frame *, stack->depth + 1);
    g_autofree int *ranks = g_new0(int, stack->depth + 1);
    int count = 0, named = 0;
    for (int i = 0; i < stack->depth; i++)
        named += frame_tells(stack->frames[i]) && stack->frames[i]->flags & IS_USER;
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        /* Offsets are all there is where the user's code has no names. */
        bool wanted = frame_tells(frame) || (!(frame->flags & IS_PLUMBING) &&
                                             (!count || (!named && frame->flags & IS_USER)));
        if (screen->whole_stacks || (wanted && !(count && repeats(frames[count - 1], frame))))
            frames[count++] = frame;
    }
    if (!count) put(screen, DIM, "    (no stack)\n");
    if (!screen->whole_stacks) rank_frames(frames, count, ranks);

    g_autofree bool *shown = g_new0(bool, count + 1);
    int name_width = 0, place_width = 0, budget = screen->whole_stacks ? count : MOST_FRAMES;
    for (; budget > 0; budget--) {
        int best = -1;
        for (int i = 0; i < count; i++)
            if (!shown[i] && ranks[i] < G_MAXINT && (best < 0 || ranks[i] < ranks[best])) best = i;
        if (best < 0) break;
        shown[best] = true;
        name_width = MAX(name_width, (int)g_utf8_strlen(brief_name(frames[best]), -1));
        place_width = MAX(place_width, (int)g_utf8_strlen(brief_place(frames[best]), -1));
    }
    name_width = MIN(name_width, screen->width * 3 / 5);
    for (int i = 0, skipped = 0; i < count; i++) {
        if (shown[i] && skipped) put(screen, DIM, "    … %d more\n", skipped);
        if (shown[i]) put_frame(screen, frames[i], name_width, place_width);
        skipped = shown[i] ? 0 : skipped + 1;
    }
}

/* The line's text, unless the file is gone or was changed after the run began. */
static void put_source(Screen *screen, const Report *report, const Frame *frame) {
    struct stat status;
    if (!frame->file || *frame->file != '/' || !frame->line || stat(frame->file, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size > 8 << 20 ||
        status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec > report->origin_ns)
        return;
    g_auto(GStrv) lines = read_lines(frame->file, NULL);
    if (lines && (guint)frame->line <= g_strv_length(lines))
        put(screen, DIM, "   %s", shortened(lines[frame->line - 1], MAX(20, screen->width - 40)));
}

void put_line(Screen *screen, const Report *report, const char *label, const Frame *line) {
    if (!line || !line->file || !(line->flags & (IS_USER | IS_SCRIPT))) return;
    put(screen, BOLD, "  %s %s", label, frame_place(line));
    if (line_package(line)) put(screen, BOLD, ", in the package %s", line_package(line));
    put_source(screen, report, line);
    put(screen, PLAIN, "\n");
}

static const char *spark_text(const double *values) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < SPARK_POINTS; i++) low = fmin(low, values[i]), high = fmax(high, values[i]);
    const char *line = "";
    for (int i = 0; i < SPARK_POINTS; i++)
        line =
            text("%s%s", line, bars[high > low ? lround(7 * (values[i] - low) / (high - low)) : 0]);
    return line;
}

static const char *share_of_domain(const Report *report, const Finding *finding) {
    double total = 0;
    FOR_EACH (Leak, leak, report->leaks)
        if (leak->whole->domain == finding->domain && leak->whole->verdict == VERDICT_GROWING)
            total += leak->whole->growth.per_second;
    double share = 100 * finding->growth.per_second / total;
    if (finding->verdict != VERDICT_GROWING || !(share < 99.5)) return "";
    return text(", %s%.0f%% of %s growth", share < 0.5 ? "<" : "", fmax(share, 1), finding->domain);
}

static void put_holders(Screen *screen, const Finding *finding) {
    guint count = finding->held_by->len;
    for (guint i = 0; i < count; i++) {
        if (!screen->whole_stacks && count > MOST_HOPS && i >= MOST_HOPS / 2 &&
            i < count - MOST_HOPS / 2) {
            if (i == MOST_HOPS / 2) put(screen, DIM, "       <- … %u more\n", count - MOST_HOPS);
            continue;
        }
        const char *hop = hop_text(&AT(Hop, finding->held_by, i));
        if (i && g_str_equal(hop, hop_text(&AT(Hop, finding->held_by, i - 1)))) continue;
        put(screen, BOLD, "%s", i ? "       <- " : "  held by ");
        put(screen, PLAIN, "%s\n", shortened(hop, screen->width + 20));
    }
    if (count && finding->root_share < 0.8)
        put(screen, DIM, "          (that path keeps %.0f%% of it)\n", 100 * finding->root_share);
    if (finding->lost_bytes > 0)
        put(screen, BOLD, "  lost: %s to %s of it\n",
            finding->loss.kind > LOSS_FORGOTTEN ? "no variable leads" : "nothing points",
            format_bytes(MIN(finding->lost_bytes, finding->growth.live ?: finding->lost_bytes)));
}

static void put_diagnosis(Screen *screen, const Finding *finding) {
    if (finding->path) put(screen, BOLD, "  kept in %s\n", finding->path);
    if (cycle_text(finding)) put_paragraph(screen, BOLD, text("  cycle: %s", cycle_text(finding)));
    const char *sentences[] = {types_sentence(finding), loss_sentence(finding)};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (sentences[i]) put_paragraph(screen, PLAIN, text("  %s", sentences[i]));
}

static void put_workers(Screen *screen, const Report *report, const Finding *finding) {
    const ProcessName *first = &AT(Share, finding->shares, 0).process;
    const char *program =
        shortened(process_program(report->processes->pdata[first->number]), screen->width / 2);
    if (finding->shares->len == 1)
        return put(screen, PLAIN, "  in %s, pid %d\n", program, first->pid);
    put(screen, PLAIN, "  in %s of %s:", format_plural(finding->shares->len, "process"), program);
    for (guint i = 0; i < finding->shares->len && (i < MOST_WORKERS || screen->whole_stacks); i++) {
        const Share *share = &AT(Share, finding->shares, i);
        put(screen, PLAIN, "%s pid %d %s", i ? "," : "", share->process.pid,
            growth_text(&share->growth, finding->handles));
    }
    put(screen, PLAIN, "%s\n",
        finding->shares->len > MOST_WORKERS && !screen->whole_stacks ? ", …" : "");
}

static void put_parts(Screen *screen, const Finding *finding) {
    g_autoptr(GPtrArray) lines = part_lines(finding);
    g_autoptr(GHashTable) domains = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint shown = 0;
    FOR_EACH (char, line, lines) {
        bool is_new_domain = g_hash_table_add(domains, g_strndup(line, strcspn(line, " ")));
        if (shown >= MOST_PARTS && !is_new_domain && !screen->whole_stacks) continue;
        put(screen, PLAIN, "  %s %s\n",
            shown++ ? "      " : "parts:", shortened(line, screen->width));
    }
    if (shown < lines->len) put(screen, DIM, "         … %u more\n", lines->len - shown);
}

void put_finding(Screen *screen, const Report *report, const Finding *finding, const char *label) {
    TEXT_SCOPE;
    const Growth *growth = &finding->growth;
    bool growing = finding->verdict == VERDICT_GROWING,
         is_unexplained = finding == report->unexplained;
    put(screen, growing ? RED : YELLOW, "%s",
        label            ? label
        : is_unexplained ? "UNEXPLAINED"
                         : verdict_label(finding));
    put(screen, BOLD, "  %s%s  %s", finding->domain,
        finding->device >= 0 ? text(" on device %d", finding->device) : "",
        growth_text(growth, finding->handles));
    if (growth->kept > 0)
        put(screen, PLAIN, "\n");
    else
        put(screen, PLAIN, "  (%s%s %s%s)  %s\n",
            isnan(growth->per_iteration)
                ? ""
                : text("+%s/s, ", format_amount(growth->per_second, finding->handles)),
            format_amount(growth->live, finding->handles),
            is_unexplained || finding->page_cause ? "resident" : "live",
            share_of_domain(report, finding), spark_text(finding->spark));

    const Frame *line = finding_line(finding);
    put_line(screen, report, "at", line);
    if (finding->making_line != line) put_line(screen, report, "made at", finding->making_line);
    if (finding->keeping_line != line) put_line(screen, report, "kept at", finding->keeping_line);
    put_diagnosis(screen, finding);
    if (finding->rolled_up)
        put(screen, DIM, "  spread over %s, all below:\n", format_plural(finding->stacks, "stack"));
    if ((!is_unexplained && !finding->page_cause) || finding->stack->depth)
        put_stack(screen, finding->stack);
    if (!finding->rolled_up && finding->stacks > 1 && !finding->python_arenas)
        put(screen, DIM, "  and %s to the same allocation\n",
            format_plural(finding->stacks - 1, "other path"));
    if (report->processes->len > 1) put_workers(screen, report, finding);
    if (finding->has_holders) put_holders(screen, finding);
    put_parts(screen, finding);
    g_autoptr(GPtrArray) remarks = finding_remarks(report, finding);
    FOR_EACH (char, remark, remarks) put_paragraph(screen, PLAIN, text("  %s", remark));
}
