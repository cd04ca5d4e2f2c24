#include "inspect/inspect.h"
#include "base/format.h"
#include "base/units.h"
#include "commands/commands.h"
#include "process/process.h"
#include "snapshot_protocol.h"
#include "symbols/debug_files.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Looks, in the order of `pids`. Where one fails, that is said and it is NULL. */
static GPtrArray *look_at_all(const GArray *pids, const GPtrArray *earlier) {
    GPtrArray *looks = g_ptr_array_new();
    for (guint i = 0; i < pids->len; i++) {
        const char *why = NULL;
        Look *look = !earlier || earlier->pdata[i] ? look_at_process(AT(int, pids, i), &why) : NULL;
        g_ptr_array_add(looks, look);
        if (!why) continue;
        inspect_progress(NULL);
        if (!i && !earlier) fail("%s", why);
        if (!earlier) say("%s", why);
    }
    return looks;
}

static int by_weight(const void *a, const void *b) {
    const Inspection *first = *(Inspection **)a, *second = *(Inspection **)b;
    double rates[2] = {0};
    FOR_EACH_VALUE (Keeper, keeper, first->keepers) rates[0] += fmax(keeper->per_second, 0);
    FOR_EACH_VALUE (Keeper, keeper, second->keepers) rates[1] += fmax(keeper->per_second, 0);
    return COMPARE(rates[1], rates[0]) ?: COMPARE(second->look->heap, first->look->heap);
}

static GArray *family_of(int pid, bool with_children) {
    GArray *pids = ARRAY_OF(int);
    g_array_append_val(pids, pid);
    g_autoptr(GArray) tree = with_children ? process_tree(pid) : ARRAY_OF(int);
    FOR_EACH_VALUE (int, each, tree)
        if (*each != pid && *each != getpid() && !process_has_ended(*each) &&
            !g_str_equal(process_field(*each, "Name"), CLONE_NAME))
            g_array_append_val(pids, *each);
    return pids;
}

static void inspect_processes(const GArray *pids, double seconds, GPtrArray *inspections) {
    double due = seconds_now() + seconds;
    g_autoptr(GPtrArray) first = look_at_all(pids, NULL);
    while (seconds > 0 && seconds_now() < due) {
        TEXT_SCOPE;
        inspect_progress(text("looking again in %.0f s", ceil(due - seconds_now())));
        g_usleep((gulong)(fmin(fmax(due - seconds_now(), 0), 1) * 1e6));
    }
    g_autoptr(GPtrArray) second = seconds > 0 ? look_at_all(pids, first) : NULL;
    for (guint i = 0; i < first->len; i++) {
        Look *earlier = first->pdata[i], *later = second ? second->pdata[i] : NULL;
        if (later && later->has_ended) g_clear_pointer(&later, look_free);
        if (earlier && second && !later)
            g_ptr_array_add(earlier->doubts,
                            "it ended before the second look, so there are no rates");
        if (earlier)
            g_ptr_array_add(inspections, inspection_new(later ?: earlier, later ? earlier : NULL));
    }
    g_ptr_array_sort(inspections, by_weight);
}

int command_inspect(char **arguments) {
    static gboolean children, json;
    static char *again, *html, *sysroot;
    static const GOptionEntry options[] = {
        TEXT_OPTION("again", &again, "TIME", "Look again after TIME, and rank holders by growth"),
        FLAG_OPTION("children", &children, "Inspect its descendants too"),
        FLAG_OPTION("json", &json, "Print JSON"),
        TEXT_OPTION("html", &html, "FILE", "Write one page in which holders open level by level"),
        TEXT_OPTION("sysroot", &sysroot, "DIR",
                    "Look for a core's program and libraries under DIR"),
        {0}};
    static const char summary[] =
        "Say who holds the memory of a running process, or of one that left a core file.\n"
        "It needs no trace, loads nothing into the process, and does not stop it.";
    char **operands =
        parse_arguments(arguments, &(Syntax){"PID | CORE", summary, options, NULL, 1, 1, false});
    if (json && html) fail("give either --json or --html");
    if (sysroot && !g_file_test(sysroot, G_FILE_TEST_IS_DIR))
        fail("--sysroot %s is not a folder", sysroot);
    module_sysroot = sysroot;
    double seconds = again ? need_seconds("--again", again) : 0;
    g_autoptr(GPtrArray) inspections =
        g_ptr_array_new_with_free_func((GDestroyNotify)inspection_free);
    g_autofree char *typed = g_strstrip(g_strdup(operands[0]));
    if (*typed && !typed[strspn(typed, "0123456789")]) {
        g_autoptr(GArray) pids = family_of(need_count("PID", typed, 0), children);
        inspect_processes(pids, seconds, inspections);
    } else {
        if (again || children)
            fail("--again and --children need a running process, not a core file");
        if (g_file_test(operands[0], G_FILE_TEST_IS_DIR))
            fail("%s is a folder; give a pid or a core file, or use seep report for a trace",
                 operands[0]);
        const char *why;
        Look *look = look_at_core(operands[0], &why);
        if (!look) inspect_progress(NULL), fail("%s", why);
        g_ptr_array_add(inspections, inspection_new(look, NULL));
    }
    inspect_progress(NULL);
    if (json) {
        inspections_json(stdout, inspections);
    } else if (html) {
        g_autoptr(GString) page = inspections_page(inspections);
        write_output(html, page->str, page->len);
    } else {
        Screen screen = screen_for(stdout);
        inspections_text(&screen, inspections);
        screen_flush(&screen, stdout);
    }
    finish_stdout();
    return 0;
}
