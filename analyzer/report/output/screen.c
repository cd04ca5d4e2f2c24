#include "report/output/screen.h"

#include "base/format.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100 };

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
    TEXT_SCOPE;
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
    for (const char *indent = "", *later = *sentence == ' ' ? "    " : "  "; *sentence;
         indent = later) {
        size_t length = strlen(sentence);
        const char *space =
            length > (size_t)screen->width - 2 ? last_break(sentence, screen->width - 2) : NULL;
        if (space && space > sentence) length = space - sentence;
        put(screen, style, "%s%.*s\n", indent, (int)length, sentence);
        sentence += length + (sentence[length] == ' ');
    }
}

void put_warnings(Screen *screen, const Report *report) {
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        put(screen, YELLOW, "seep: warning: %s\n", warning->text);
}

void print_warnings(const Report *report) {
    Screen errors = screen_for(stderr);
    put_warnings(&errors, report);
    screen_flush(&errors, stderr);
}
