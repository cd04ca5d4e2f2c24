/* Reads a file of suppressions. */
#include "symbols/internal.h"

#include "base/format.h"
#include "base/units.h"

#include <libiberty/demangle.h>
#include <string.h>

typedef struct {
    const char *path;
    char **lines;
    int at; /* the index of the current line */
} Source;

static _Noreturn void malformed(const Source *source, const char *why) {
    fail("%s:%d: %s", source->path, source->at + 1, why);
}

/* Moves to the next line that is not blank or a comment, and returns it; NULL at the end. */
static char *next_line(Source *source) {
    char *line;
    while ((line = source->lines[++source->at]) && (!*line || *line == '#')) continue;
    if (!line) source->at--;
    return line;
}

/* What follows "KEY:", in any letter case and with any blanks; NULL for another key. */
static char *value_of(char *line, const char *key) {
    if (g_ascii_strncasecmp(line, key, strlen(key)) != 0) return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == ':' ? g_strstrip(line + 1) : NULL;
}

static char *line_in_entry(Source *source, int opened) {
    char *line = next_line(source);
    if (line && strcmp(line, "{") != 0) return line;
    source->at = opened;
    malformed(source, "this '{' has no '}'");
}

static const char *frame_line(const Source *source, char *line) {
    if (strcmp(line, "...") == 0) return "...";
    static const char *const keys[] = {"fun", "obj", "src"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *value = value_of(line, keys[i]);
        if (!value || !*value) continue;
        /* A constructor has several symbols at one address, which read the same. */
        g_autofree char *plain =
            i ? NULL : cplus_demangle(value, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
        bool is_new = g_str_has_prefix(value, "_Zn");
        return g_intern_string(text("%s:%s", keys[i], plain && !is_new ? plain : value));
    }
    malformed(source, text("expected fun:, obj:, src: or '...', not '%s'", shortened(line, 60)));
}

#define LEAK_KIND "(definite|indirect|possible|reachable)"
#define LEAK_KINDS "^(all|none|" LEAK_KIND "(\\s*,\\s*" LEAK_KIND ")*)$"

/* Returns false for an entry that is for another tool, or another kind of error. */
static bool read_valgrind_entry(Source *source, Suppression *entry) {
    int opened = source->at;
    entry->name = g_intern_string(line_in_entry(source, opened));
    char *line = strcmp(entry->name, "}") == 0 ? "" : line_in_entry(source, opened),
         *colon = strchr(line, ':');
    if (!colon || value_of(line, "fun") || value_of(line, "obj"))
        malformed(source, "expected a name, then a line such as Memcheck:Leak");
    bool wanted = is_word(colon + 1, "leak"), for_leaks = wanted;
    entry->frames = g_ptr_array_new();
    while (strcmp(line = line_in_entry(source, opened), "}") != 0) {
        const char *kinds = value_of(line, "match-leak-kinds");
        if (kinds && !regex_finds(LEAK_KINDS, kinds))
            malformed(
                source,
                "expected all, none, or a list of definite, indirect, possible and reachable");
        if (kinds)
            wanted &= !is_word(kinds, "none");
        else if (for_leaks)
            g_ptr_array_add(entry->frames, (char *)frame_line(source, line));
    }
    if (for_leaks && !entry->frames->len) malformed(source, "this entry has no frames");
    return wanted;
}

void suppress_file_read(const char *path, GPtrArray *entries) {
    g_auto(GStrv) lines = need_lines(path);
    const char *file = intern_text(path, -1);
    Source source = {path, lines, -1};
    for (char *line; (line = next_line(&source));) {
        TEXT_SCOPE;
        Suppression entry = {.file = file, .line = source.at + 1, .number = entries->len + 1};
        const char *pattern = value_of(line, "leak");
        if (pattern && *pattern) {
            entry.pattern = g_intern_string(pattern);
            entry.name = g_intern_string(text("leak:%s", pattern));
        } else if (strcmp(line, "{") != 0) {
            malformed(&source, text("expected leak:PATTERN or '{', not '%s'", shortened(line, 60)));
        } else if (!read_valgrind_entry(&source, &entry)) {
            g_ptr_array_unref(entry.frames);
            continue;
        }
        g_ptr_array_add(entries, g_memdup2(&entry, sizeof entry));
    }
}
