#include "base/format.h"

#include "secrets.h"

#include <math.h>
#include <string.h>

/* The thread's texts, oldest first. */
static GPtrArray *live_texts(void) {
    static GPrivate key = G_PRIVATE_INIT((GDestroyNotify)g_ptr_array_unref);
    GPtrArray *texts = g_private_get(&key);
    if (!texts) g_private_set(&key, texts = g_ptr_array_new_with_free_func(g_free));
    return texts;
}

static const char *keep(char *made) {
    g_ptr_array_add(live_texts(), made);
    return made;
}

guint text_scope_start(void) { return live_texts()->len; }
void text_scope_end(const guint *start) { g_ptr_array_set_size(live_texts(), (int)*start); }

const char *text(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *made = g_strdup_vprintf(format, values);
    va_end(values);
    return keep(made);
}

const char *format_bytes(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++) bytes /= 1000;
    bool whole = fabs(bytes) >= 99.95 || (!unit && fabs(bytes - round(bytes)) < 0.05);
    return text("%.*f %s", whole ? 0 : fabs(bytes) >= 9.995 ? 1 : 2, bytes, units[unit]);
}

const char *format_count(double count) {
    if (fabs(count) < 100) return text("%.3g", count);
    GString *digits = g_string_new(text("%.0f", count));
    for (gssize at = (gssize)digits->len - 3; at > (count < 0); at -= 3)
        g_string_insert_c(digits, at, ',');
    return keep(g_string_free(digits, false));
}

const char *format_seconds(double seconds) {
    if (seconds < 0.9995) return text("%.0f ms", seconds * 1000);
    if (seconds < 59.95) return text("%.1f s", seconds);
    long whole = lround(fmin(seconds, 1e12));
    if (whole < 3600) return text("%ldm%02lds", whole / 60, whole % 60);
    return text("%ldh%02ldm", whole / 3600, whole / 60 % 60);
}

const char *format_span(double start, double end) {
    return g_str_equal(format_seconds(start), format_seconds(end))
               ? text("%.3f s to %.3f s", start, fmax(end, start + 0.001))
               : text("%s to %s", format_seconds(start), format_seconds(end));
}

const char *format_plural(double count, const char *noun) {
    return text("%s %s%s", format_count(count), noun,
                count == 1                    ? ""
                : g_str_has_suffix(noun, "s") ? "es"
                                              : "s");
}

const char *format_list(const GPtrArray *items, const char *conjunction) {
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < items->len; i++)
        g_string_append_printf(list, "%s%s",
                               !i                   ? ""
                               : i + 1 < items->len ? ", "
                                                    : text(" %s ", conjunction),
                               (char *)items->pdata[i]);
    return keep(g_string_free(list, false));
}

const char *format_amount(double amount, bool handles) {
    return handles ? format_count(amount) : format_bytes(amount);
}

const char *printable(const char *raw) {
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(out, "\\x%02x", character);
        else if (g_unichar_type(character) == G_UNICODE_FORMAT || (character | 1) == 0xffff)
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
    }
    return keep(g_string_free(out, false));
}

const char *shortened(const char *valid, int width) {
    if (g_utf8_strlen(valid, -1) <= width) return valid;
    return text("%.*s…", (int)(g_utf8_offset_to_pointer(valid, width - 1) - valid), valid);
}

const char *short_function(const char *name) {
    if (!strchr(name, '(') || *name == '<') return name;
    GString *out = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && g_str_has_prefix(at, "(anonymous namespace)::")) {
            at += strlen("(anonymous namespace):");
        } else if (!depth && g_str_has_prefix(at, "operator") && !g_ascii_isalnum(at[8]) &&
                   at[8] != '_') {
            size_t length = at[8] == '(' ? 10 : 8 + strcspn(at + 8, at[8] == ' ' ? "(" : "( ");
            g_string_append_len(out, at, (gssize)strnlen(at, length));
            at += strnlen(at, length) - 1;
        } else if (strchr("<([", *at)) {
            depth++;
        } else if (strchr(">)]", *at)) {
            depth -= depth > 0;
        } else if (!depth && g_str_has_prefix(at, " const")) {
            at += strlen("const");
        } else if (!depth && *at == ' ') {
            if (at[1] != '<' && at[1] != '&' && at[1] != '[') g_string_truncate(out, 0);
        } else if (!depth && *at != '&') {
            g_string_append_c(out, *at);
        }
    }
    const char *result = keep(g_string_free(out, false));
    return *result ? result : name;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *masked(const char *argument) {
    char copy[BUFSIZ];
    secrets_copy_command(copy, sizeof copy, argument, strlen(argument) + 1);
    return text("%s", copy);
}
