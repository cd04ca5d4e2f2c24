#include "report/output/shortage_text.h"

#include "base/format.h"
#include "report/output/json.h"
#include "report/output/keepers_text.h"
#include "report/output/labels.h"
#include "report/output/text_finding.h"

#include <math.h>

enum { HOLDER_LINES = 5, MOST_JSON_HOLDERS = 20, WORTH_SHOWING = 1 << 20 };
/* Holders from so many seconds away are not those of the moment. */
#define SAME_MOMENT 0.5

static const Frame *line_of(const Shortage *shortage) {
    int user = stack_user_frame(shortage->stack);
    return own_line(shortage->stack)
               ?: shortage->stack->depth ? shortage->stack->frames[MAX(user, 0)]
                                         : NULL;
}

static const char *what_happened(const Shortage *shortage) {
    const char *limit = shortage->limit <= 0 ? ""
                        : shortage->device >= 0
                            ? text(", which has %s", format_bytes(shortage->limit))
                            : text(" at its limit of %s", format_bytes(shortage->limit));
    if (shortage->failures <= 0) return text("it was killed%s", limit);
    return text("a request%s failed%s%s",
                shortage->requested > 0 ? text(" for %s", format_bytes(shortage->requested)) : "",
                shortage->device >= 0 ? text(" on device %d", shortage->device) : "", limit);
}

const char *shortage_headline(const Process *process) {
    const Shortage *shortage = &process->shortage;
    const Keeper *most =
        shortage->keepers && shortage->keepers->len ? (Keeper *)shortage->keepers->data : NULL;
    return text("OUT OF MEMORY: %s%s%s", what_happened(shortage),
                line_of(shortage) ? text(", in %s", frame_summary(line_of(shortage))) : "",
                most ? text("; %s held %s", most->path, format_bytes(most->bytes)) : "");
}

static void put_split(Screen *screen, const Shortage *shortage) {
    const DeviceSplit *split = &shortage->split;
    const struct {
        double bytes;
        const char *name;
    } parts[] = {{split->live, "live blocks"},
                 {split->garbage, "garbage that awaits collection; gc.collect() would free it"},
                 {split->pool_free, isnan(split->largest_gap)
                                        ? "free in the pool"
                                        : text("free in the pool; its largest gap is %s",
                                               format_bytes(split->largest_gap))},
                 {split->outside_pool, "outside the pool"},
                 {split->others, "other processes, and the driver itself"},
                 {split->free, "free on the device"}};
    if (!isnan(split->live)) put(screen, PLAIN, "  The device had:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].bytes > 0)
            put(screen, PLAIN, "  %9s  %s\n", format_bytes(parts[i].bytes), parts[i].name);
}

static void put_recovered(Screen *screen, const Report *report) {
    const Shortage *last = NULL;
    double count = 0;
    FOR_EACH (Process, process, report->processes) {
        count += process->shortage.failures;
        if (process->shortage.failures > 0 && (!last || process->shortage.time > last->time))
            last = &process->shortage;
    }
    if (!last) return;
    put_paragraph(screen, PLAIN,
                  text("The program went on after %s. At %s, %s%s.",
                       format_plural(count, "failed allocation"), format_seconds(last->time),
                       what_happened(last),
                       line_of(last) ? text(", in %s", frame_summary(line_of(last))) : ""));
    put(screen, PLAIN, "\n");
}

void put_shortage(Screen *screen, const Report *report) {
    TEXT_SCOPE;
    const Process *process = report_out_of_memory(report);
    if (!process) return put_recovered(screen, report);
    const Shortage *shortage = &process->shortage;
    put(screen, RED, "OUT OF MEMORY");
    put(screen, BOLD, "  %s  %s\n", shortage->domain, what_happened(shortage));
    if (report->processes->len > 1)
        put(screen, PLAIN, "  in %s, pid %d\n", process_program(process), process->name.pid);
    put_line(screen, report, "at", line_of(shortage));
    if (shortage->stack->depth) put_stack(screen, shortage->stack);
    put_split(screen, shortage);
    double earlier = shortage->time - shortage->keepers_time;
    if (!shortage->keepers) {
        put(screen, PLAIN,
            "  No snapshot says who held the memory; seep report --at peak shows who allocated "
            "it.\n");
    } else {
        put(screen, PLAIN, "  The largest holders %s:\n",
            shortage->failures > 0 && fabs(earlier) < SAME_MOMENT
                ? "at that moment"
                : text("%s %s", format_seconds(fabs(earlier)), earlier > 0 ? "before" : "later"));
        put_keepers(screen, shortage->keepers, HOLDER_LINES);
    }
    put(screen, PLAIN, "\n");
}

static json_t *known_size(double bytes) { return json_of_number(bytes > 0 ? bytes : NAN); }

json_t *json_of_shortage(const Report *report) {
    const Process *process = report_out_of_memory(report);
    if (!process) return json_null();
    const Shortage *shortage = &process->shortage;
    const DeviceSplit *split = &shortage->split;
    json_t *object = json_pack(
        "{s:i, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "pid", process->name.pid, "domain",
        shortage->domain, "limit_bytes", known_size(shortage->limit), "requested_bytes",
        known_size(shortage->requested), "at",
        line_of(shortage) ? json_of_frame(line_of(shortage)) : json_null(), "seconds",
        json_of_number(shortage->time), "holders_seconds",
        json_of_number(shortage->keepers ? shortage->keepers_time : NAN), "holders",
        shortage->keepers ? json_of_keepers(shortage->keepers, MOST_JSON_HOLDERS) : json_array());
    if (shortage->device >= 0)
        json_object_set_new(object, "device",
                            json_pack("{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "number",
                                      shortage->device, "live_bytes", json_of_number(split->live),
                                      "garbage_bytes", json_of_number(split->garbage),
                                      "pool_free_bytes", json_of_number(split->pool_free),
                                      "largest_gap_bytes", json_of_number(split->largest_gap),
                                      "outside_pool_bytes", json_of_number(split->outside_pool),
                                      "other_processes_bytes", json_of_number(split->others),
                                      "free_bytes", json_of_number(split->free)));
    return object;
}

/* ---- Before an attach ---- */

static const Keeper *largest_older(const Report *report) {
    const GArray *older = report->main->older;
    return older && older->len && AT(Keeper, older, 0).bytes >= WORTH_SHOWING
               ? (Keeper *)older->data
               : NULL;
}

const char *older_headline(const Report *report) {
    const Keeper *most = largest_older(report);
    return most ? text("%s holds %s from before the attach", most->path, format_bytes(most->bytes))
                : NULL;
}

void put_older(Screen *screen, const Report *report) {
    if (!largest_older(report)) return;
    put(screen, BOLD, "Older than the attach\n");
    put_keepers(screen, report->main->older, HOLDER_LINES);
    put(screen, PLAIN, "\n");
}
