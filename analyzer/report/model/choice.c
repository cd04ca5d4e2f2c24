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

/* The last image of its parent that began before it; NULL if there is none. */
static const Image *starter_of(const Trace *trace, const Image *image) {
    const Image *starter = NULL;
    FOR_EACH (Image, other, trace->images) {
        if (other == image) break;
        if (other->header.pid == image->header.ppid &&
            g_str_equal(other->header.host, image->header.host))
            starter = other;
    }
    return starter;
}

/* An interpreter that starts itself again with no script does so for a worker of its own script. */
static bool has_name(const Trace *trace, const Image *image, const char *name) {
    g_auto(GStrv) arguments = arguments_of(&image->header);
    if (is_called(*arguments, name) || is_called(script_of(arguments), name)) return true;
    const Image *starter = script_of(arguments) || !*arguments ? NULL : starter_of(trace, image);
    g_auto(GStrv) starters = starter ? arguments_of(&starter->header) : NULL;
    return starter && *starters &&
           (is_called(*arguments, *starters) || is_called(*starters, *arguments)) &&
           has_name(trace, starter, name);
}

static bool has_any_name(const Trace *trace, const Image *image, char *const *names) {
    for (; names && *names; names++)
        if (has_name(trace, image, *names)) return true;
    return false;
}

bool is_chosen(const ReportOptions *options, const Trace *trace, const Image *image) {
    return (!options->pid || image->header.pid == options->pid) &&
           (!options->only || has_any_name(trace, image, options->only)) &&
           !has_any_name(trace, image, options->except);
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
        has_pid |= image->header.pid == options->pid, has_any |= is_chosen(options, trace, image);
    if (!has_pid) fail("--pid: the trace has no process %d", options->pid);
    for (char *const *name = options->only; name && *name; name++) {
        bool is_known = false;
        FOR_EACH (Image, image, trace->images) is_known = is_known || has_name(trace, image, *name);
        if (!is_known)
            fail("--only: the trace has no process called '%s'; it has %s", *name, names_in(trace));
    }
    if (!has_any) fail("no process is left to judge; the trace has %s", names_in(trace));
}
