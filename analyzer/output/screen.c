#include "output/screen.h"

#include "base/format.h"
#include "model/warnings.h"
#include "verdict/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100, MOST_FRAMES = 7, MOST_HOPS = 8, MOST_WORKERS = 4, PLACE_WIDTH = 28 };

Screen screen_for(FILE *stream) {
    struct winsize size = {0};
    bool terminal = stream && isatty(fileno(stream));
    if (terminal) ioctl(fileno(stream), TIOCGWINSZ, &size);
    const char *no_colour = g_getenv("NO_COLOR");
    return (Screen){.out = g_string_new(NULL),
                    .width = size.ws_col ? CLAMP(size.ws_col, 60, 140) : DEFAULT_WIDTH,
                    .colour = terminal && !(no_colour && *no_colour) &&
                              g_strcmp0(g_getenv("TERM"), "dumb") != 0};
}

void screen_flush(Screen *screen, FILE *stream) {
    fputs(screen->out->str, stream);
    g_string_free(g_steal_pointer(&screen->out), true);
}

void put(Screen *screen, Style style, const char *format, ...) {
    static const char *const codes[] = {"0", "1", "2", "1;31", "1;33", "1;32"};
    va_list values;
    va_start(values, format);
    g_autofree char *made = g_strdup_vprintf(format, values);
    va_end(values);
    const char *newlines = format + strlen(format);
    while (newlines > format && newlines[-1] == '\n') newlines--;
    made[strlen(made) - strlen(newlines)] = 0;
    if (screen->colour && style)
        g_string_append_printf(screen->out, "\033[%sm%s\033[0m", codes[style], printable(made));
    else
        g_string_append(screen->out, printable(made));
    GString *out = screen->out;
    while (*newlines && out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append(out, newlines);
}

/* The last space in `length` bytes that does not part a number from its unit or its name. */
static const char *last_break(const char *sentence, size_t length) {
    const char *space = memrchr(sentence, ' ', length);
    for (const char *at = space; at && at > sentence; at = memrchr(sentence, ' ', at - sentence))
        if (!g_ascii_isdigit(at[-1]) && !(g_ascii_isdigit(at[1]) && g_ascii_isalpha(at[-1])))
            return at;
    return space;
}

void put_paragraph(Screen *screen, Style style, const char *sentence) {
    for (const char *indent = ""; *sentence; indent = "  ") {
        size_t length = strlen(sentence);
        const char *space =
            length > (size_t)screen->width - 2 ? last_break(sentence, screen->width - 2) : NULL;
        if (space && space > sentence) length = space - sentence;
        put(screen, style, "%s%.*s\n", indent, (int)length, sentence);
        sentence += length + (sentence[length] == ' ');
    }
}

const char *growth_text(const Growth *growth, bool handles) {
    bool marked = !isnan(growth->per_iteration);
    const char *amount =
        format_amount(marked ? growth->per_iteration : growth->per_second, handles);
    return text("+%s/%s%s", amount, marked ? "iter" : "s",
                growth->error > 0 ? text(" ±%.0f%%", 100 * growth->error) : "");
}

static bool tells(const Frame *frame) { return frame->function && !(frame->flags & IS_PLUMBING); }

const char *module_name(const char *path) {
    const char *name = base_name(path), *tag = strstr(name, ".cpython-"),
               *suffix = strstr(name, ".so");
    return suffix ? text("%.*s.so", (int)((tag && tag < suffix ? tag : suffix) - name), name)
                  : name;
}

/* Cython writes a.b.C.f as __pyx_pw_1a_1b_1C_7f, where the last number only counts functions.
 * Gives "C.f". */
static const char *from_cython(const char *name) {
    if (!g_str_has_prefix(name, "__pyx_pw_") && !g_str_has_prefix(name, "__pyx_pf_")) return name;
    const char *at = name + strlen("__pyx_pw_"), *scope = "";
    for (char *rest; g_ascii_isdigit(*at);) {
        size_t length = strtoul(at, &rest, 10);
        at = rest;
        if (length >= strlen(at) || at[length] != '_' || !g_ascii_isdigit(at[length + 1])) break;
        scope = text("%.*s.", (int)length, at);
        at += length + 1;
    }
    return *scope && *at ? text("%s%s", scope, at) : name;
}

const char *brief_name(const Frame *frame) {
    if (!frame->function && frame->module)
        return text("%s+0x%" PRIx64, module_name(frame->module), frame->offset);
    return from_cython(short_function(frame_name(frame)));
}

/* Generated code can have a whole sentence for a file name. */
static const char *brief_place(const Frame *frame) {
    if (!frame->file || *frame->file != '<' || !frame->line) return frame_place(frame);
    return text("%s:%d", shortened(frame->file, PLACE_WIDTH), frame->line);
}

static const char *frame_summary(const Frame *frame) {
    if (!frame->function && frame->module) return module_name(frame->module);
    const char *name = brief_name(frame);
    if (frame->file && g_str_equal(name, "<module>")) return brief_place(frame);
    if (frame->file) return text("%s (%s)", name, brief_place(frame));
    return frame->function && frame->module ? text("%s (%s)", name, module_name(frame->module))
                                            : name;
}

const char *stack_summary(const Stack *stack) {
    int user = stack_user_frame(stack), maker = MAX(stack_maker(stack), 0);
    if (!stack->depth) return "an unknown stack";
    /* An offset says less than a name in the same library. */
    for (int i = maker; i < stack->depth && !stack->frames[maker]->function &&
                        stack->frames[i]->module == stack->frames[maker]->module;
         i++)
        if (tells(stack->frames[i])) maker = i;
    const Frame *made = stack->frames[maker];
    if (user > maker)
        return text("%s, in %s", frame_summary(stack->frames[user]), frame_summary(made));
    const Frame *caller = maker + 1 < stack->depth ? stack->frames[maker + 1] : NULL;
    bool is_helper = made->flags & IS_INLINED && caller && tells(caller) &&
                     !g_str_equal(caller->function, "main");
    return is_helper ? text("%s, in %s", frame_summary(caller), frame_summary(made))
                     : frame_summary(made);
}

const char *command_text(const Process *process, int width) {
    g_auto(GStrv) arguments = process_arguments(process);
    g_autoptr(GString) line = g_string_new(NULL);
    for (char **argument = arguments; *argument; argument++)
        g_string_append_printf(line, "%s%s", line->len ? " " : "",
                               argument == arguments || **argument == '/' ? base_name(*argument)
                                                                          : *argument);
    return text("%s", shortened(line->str, width));
}

static bool is_detail(const Frame *frame) {
    return frame->flags & IS_INLINED && !(frame->flags & IS_USER);
}

/* Lower is shown sooner: the allocation, the user's line and the innermost Python line; the frames
 * above the allocation; what the user's line called; and then the user's callers. What a library
 * inlined comes last. */
static void rank_frames(const Frame **frames, int count, int *ranks) {
    int user = -1, python = 0;
    while (python < count && !(frames[python]->flags & IS_PYTHON)) python++;
    for (int i = 0; i < count; i++)
        if (frames[i]->flags & IS_USER &&
            (user < 0 || (frames[i]->flags & ~frames[user]->flags & IS_PYTHON)))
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
    return inner == frame || (!((inner->flags | frame->flags) & (IS_USER | IS_PYTHON)) &&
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
        named += tells(stack->frames[i]) && stack->frames[i]->flags & IS_USER;
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        /* Offsets are all there is where the user's code has no names. */
        bool wanted = tells(frame) || (!(frame->flags & IS_PLUMBING) &&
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
        status.st_mtim.tv_sec * UINT64_C(1000000000) + status.st_mtim.tv_nsec >
            report->trace->origin_ns)
        return;
    g_auto(GStrv) lines = read_lines(frame->file, NULL);
    if (lines && (guint)frame->line <= g_strv_length(lines))
        put(screen, DIM, "   %s", shortened(lines[frame->line - 1], MAX(20, screen->width - 40)));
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
    FOR_EACH (Finding, other, report->findings)
        if (other->domain == finding->domain && other->verdict == VERDICT_GROWING)
            total += other->growth.per_second;
    double share = 100 * finding->growth.per_second / total;
    if (finding->verdict != VERDICT_GROWING || !(share < 99.5)) return "";
    return text(", %s%.0f%% of %s growth", share < 0.5 ? "<" : "", fmax(share, 1), finding->domain);
}

/* A Python object is known by a Python line: the user's, or else a library's. */
static const char *object_text(const Hop *hop) {
    const Stack *stack = hop->stack;
    int user = stack_user_frame(stack);
    const Frame *line = user >= 0 && stack->frames[user]->file ? stack->frames[user] : NULL;
    for (int i = 0; !line && i < stack->depth; i++)
        if (stack->frames[i]->flags & IS_PYTHON) line = stack->frames[i];
    return line ? text("%s, from %s", hop->type, brief_place(line)) : hop->type;
}

/* A library's block is known by the library's function first. */
static const char *block_text(const Stack *stack) {
    if (!stack->depth) return "a block from before the fork";
    int user = stack_user_frame(stack);
    if (user <= stack_maker(stack)) return stack_summary(stack);
    return text("%s, from %s", stack_summary(stack_intern(stack->frames, user)),
                frame_summary(stack->frames[user]));
}

static const char *hop_text(const Hop *hop) {
    if (hop->root)
        return hop->module ? text("%s (%s)", hop->root, module_name(hop->module)) : hop->root;
    return text("%s%s", hop->type ? object_text(hop) : block_text(hop->stack),
                hop->chain ? ", and more linked to it" : "");
}

static void put_holders(Screen *screen, const Finding *finding) {
    guint count = finding->held_by->len;
    for (guint i = 0; i < count; i++) {
        if (!screen->whole_stacks && count > MOST_HOPS && i >= MOST_HOPS - 2 && i < count - 2) {
            if (i == MOST_HOPS - 2) put(screen, DIM, "       <- … %u more\n", count - MOST_HOPS);
            continue;
        }
        const char *hop = hop_text(&AT(Hop, finding->held_by, i));
        if (i && g_str_equal(hop, hop_text(&AT(Hop, finding->held_by, i - 1)))) continue;
        put(screen, BOLD, "%s", i ? "       <- " : "  held by ");
        put(screen, PLAIN, "%s\n", shortened(hop, screen->width + 20));
    }
    if (count && finding->held_share < 0.8)
        put(screen, DIM, "          (that path keeps %.0f%% of it)\n", 100 * finding->held_share);
    if (finding->lost_bytes > 0)
        put(screen, BOLD, "  lost: nothing points to %s of it\n",
            format_bytes(finding->lost_bytes));
}

static void put_workers(Screen *screen, const Finding *finding) {
    put(screen, PLAIN, "  in %s:", format_plural(finding->shares->len, "process"));
    for (guint i = 0; i < finding->shares->len && (i < MOST_WORKERS || screen->whole_stacks); i++) {
        const Share *share = &AT(Share, finding->shares, i);
        put(screen, PLAIN, "%s pid %d %s", i ? "," : "", share->process->image->header.pid,
            growth_text(&share->growth, finding->handles));
    }
    put(screen, PLAIN, "%s\n",
        finding->shares->len > MOST_WORKERS && !screen->whole_stacks ? ", …" : "");
}

void put_finding(Screen *screen, const Report *report, const Finding *finding, const char *label) {
    const Growth *growth = &finding->growth;
    bool growing = finding->verdict == VERDICT_GROWING;
    put(screen, growing ? RED : YELLOW, "%s", label ? label : growing ? "GROWING" : "INCONCLUSIVE");
    put(screen, BOLD, "  %s%s  %s", finding->domain,
        finding->device >= 0 ? text(" on device %d", finding->device) : "",
        growth_text(growth, finding->handles));
    put(screen, PLAIN, "  (%s%s live%s)  %s\n",
        isnan(growth->per_iteration)
            ? ""
            : text("+%s/s, ", format_amount(growth->per_second, finding->handles)),
        format_amount(growth->live, finding->handles), share_of_domain(report, finding),
        spark_text(finding->spark));

    int user = stack_user_frame(finding->stack);
    if (user >= 0 && finding->stack->frames[user]->file) {
        put(screen, BOLD, "  at %s", frame_place(finding->stack->frames[user]));
        put_source(screen, report, finding->stack->frames[user]);
        put(screen, PLAIN, "\n");
    }
    if (finding->rolled_up)
        put(screen, DIM, "  spread over %s, all below:\n", format_plural(finding->stacks, "stack"));
    put_stack(screen, finding->stack);
    if (!finding->rolled_up && finding->stacks > 1 && !finding->python_arenas)
        put(screen, DIM, "  and %s to the same allocation\n",
            format_plural(finding->stacks - 1, "other path"));
    if (finding->shares->len > 1 || AT(Share, finding->shares, 0).process != report->main)
        put_workers(screen, finding);
    if (finding->has_holders) put_holders(screen, finding);
    if (finding->doubling)
        put(screen, PLAIN,
            "  It grows in ever larger steps, as a resized buffer does; the rate is how fast it "
            "fills.\n");
    const Finding *pooled = finding_in_cache(report, finding);
    if (pooled)
        put(screen, PLAIN,
            "  This may be only the cache behind %s, which says who keeps its blocks.\n",
            pooled->domain);
    if (finding->python_arenas)
        put(screen, PLAIN,
            "  These are arenas of small Python objects. Record with --python-objects to see which "
            "line makes them.\n");
    if (!growing && report->judged)
        put(screen, PLAIN, "  Unsure, because %s. A run three times as long would settle it.\n",
            finding->doubt);
}

void put_warnings(Screen *screen, Report *report) {
    warnings_add_symbols(report);
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        put(screen, YELLOW, "seep: warning: %s\n", warning->text);
}

void print_warnings(Report *report) {
    Screen errors = screen_for(stderr);
    put_warnings(&errors, report);
    screen_flush(&errors, stderr);
}
