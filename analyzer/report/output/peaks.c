/* The peaks of the main process, in words. */
#include "report/output/internal.h"

#include "base/domain_names.h"
#include "base/format.h"
#include "report/output/scope_text.h"

#include <math.h>

/* Where a peak was: on a device, by its number, or one of these. */
enum { ON_HOST = -1, IN_HANDLES = G_MAXINT };

typedef struct {
    int place;
    const char *domain;
    double level;
} Peak;

/* Every program has a few descriptors and threads. */
static bool is_routine(const Report *report, const Usage *usage) {
    FOR_EACH (Finding, finding, report->findings)
        if (finding->domain == usage->domain) return false;
    return usage->handles && domain_is_os(usage->domain) && !report->is_one_domain;
}

/* Pinned memory belongs to a device's context, but is the host's. */
static bool is_on_host(const Usage *usage) {
    return !usage->device_peaks->len ||
           g_str_equal(usage->domain, domain_rows[ROW_CUDA_PINNED].name) ||
           g_str_equal(usage->domain, domain_rows[ROW_CUDA_REGISTERED].name);
}

static void add_peaks(GArray *peaks, const Usage *usage) {
    if (usage->handles || is_on_host(usage)) {
        APPEND(Peak, peaks, usage->handles ? IN_HANDLES : ON_HOST, usage->domain, usage->peak);
        return;
    }
    for (guint device = 0; device < usage->device_peaks->len; device++) {
        double level = AT(double, usage->device_peaks, device);
        if (level > 0) APPEND(Peak, peaks, (int)device, usage->domain, level);
    }
}

static int by_place_and_level(const void *a, const void *b) {
    const Peak *first = a, *second = b;
    return first->place != second->place ? COMPARE(first->place, second->place)
                                         : COMPARE(second->level, first->level);
}

static const char *heading_of(int place) {
    return place == ON_HOST      ? "Peak:"
           : place == IN_HANDLES ? "Most handles:"
                                 : text("Peak on device %d:", place);
}

static void add_reserves(GPtrArray *lines, const Process *process, int device) {
    FOR_EACH_VALUE (Reserve, reserve, process->reserves)
        if (reserve->device == device && reserve->reserved > 0)
            g_ptr_array_add(
                lines, (char *)text("  %s has %s in use, which is %.0f%% of its reserve of %s.",
                                    reserve->domain, format_bytes(reserve->in_use),
                                    fmin(100, 100 * reserve->in_use / reserve->reserved),
                                    format_bytes(reserve->reserved)));
}

GPtrArray *peak_lines(const Report *report) {
    g_autoptr(GArray) peaks = ARRAY_OF(Peak);
    FOR_EACH (Usage, usage, report->main->usages)
        if (usage->is_host_heap || (usage->peak > 0 && !is_routine(report, usage)))
            add_peaks(peaks, usage);
    g_array_sort(peaks, by_place_and_level);
    GPtrArray *lines = g_ptr_array_new();
    const char *line = NULL, *end = text("%s.", in_main_process(report));
    for (guint i = 0; i < peaks->len; i++) {
        const Peak *peak = &AT(Peak, peaks, i);
        bool is_last = i + 1 == peaks->len || peak[1].place != peak->place;
        line = text("%s %s %s%s", line ? line : heading_of(peak->place), peak->domain,
                    format_amount(peak->level, peak->place == IN_HANDLES), is_last ? end : ",");
        if (!is_last) continue;
        g_ptr_array_add(lines, (char *)g_steal_pointer(&line));
        add_reserves(lines, report->main, peak->place);
    }
    return lines;
}
