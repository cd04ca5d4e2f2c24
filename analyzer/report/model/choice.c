/* Which of a trace's processes a report is about. */
#include "report/model/internal.h"

#include "base/format.h"

#include <string.h>

enum { MOST_NAMED = 8 };

/* "python3.12" is called python too, and "train.py" train. A server may have made its name a title,
 * such as "nginx: worker process". */
static bool is_called(const char *path, const char *name) {
    if (!path) return false;
    g_autofree char *whole =
        g_strndup(path, strstr(path, ": ") ? strcspn(path, ":") : strlen(path));
    const char *own = base_name(whole);
    name = base_name(name);
    if (g_ascii_strncasecmp(own, name, strlen(name)) != 0) return false;
    const char *rest = own + strlen(name);
    return !rest[strspn(rest, "0123456789.")] || (*rest == '.' && !strchr(rest + 1, '.'));
}

static bool has_name(const Image *image, const char *name) {
    g_auto(GStrv) arguments = arguments_of(&image->header);
    return is_called(*arguments, name) || is_called(script_of(arguments), name);
}

static bool has_any_name(const Image *image, char *const *names) {
    for (; names && *names; names++)
        if (has_name(image, *names)) return true;
    return false;
}

bool is_chosen(const ReportOptions *options, const Image *image) {
    return (!options->pid || image->header.pid == options->pid) &&
           (!options->only || has_any_name(image, options->only)) &&
           !has_any_name(image, options->except);
}

static const char *names_in(const Trace *trace) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Image, image, trace->images) {
        g_auto(GStrv) arguments = arguments_of(&image->header);
        const char *name = g_intern_string(names->len < MOST_NAMED ? base_name(script_of(arguments) ?: *arguments ?: "?") : "more");
        if (!g_ptr_array_find(names, name, NULL)) g_ptr_array_add(names, (char *)name);
    }
    return format_list(names, "and");
}

void need_chosen(const ReportOptions *options, const Trace *trace) {
    bool has_pid = !options->pid, has_any = false;
    FOR_EACH (Image, image, trace->images)
        has_pid |= image->header.pid == options->pid, has_any |= is_chosen(options, image);
    if (!has_pid) fail("--pid: the trace has no process %d", options->pid);
    for (char *const *name = options->only; name && *name; name++) {
        bool is_known = false;
        FOR_EACH (Image, image, trace->images) is_known = is_known || has_name(image, *name);
        if (!is_known)
            fail("--only: the trace has no process called '%s'; it has %s", *name, names_in(trace));
    }
    if (!has_any) fail("no process is left to judge; the trace has %s", names_in(trace));
}
