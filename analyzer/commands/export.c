#include "output/export.h"

#include "base/format.h"
#include "commands/commands.h"
#include "output/screen.h"

typedef struct {
    const char *name;
    void (*write)(GString *out, const Export *export);
    bool timeline; /* of one process */
} Format;

static const Format *need_format(const char *typed) {
    static const Format formats[] = {
        {"massif", massif_write, true},
        {"pprof", pprof_write, false},
        {"folded", folded_write, false},
    };
    if (!typed) fail("export needs --format massif, pprof or folded");
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (is_word(typed, formats[i].name)) return &formats[i];
    fail("--format: '%s' is not massif, pprof or folded", typed);
}

/* Domains are never summed, so a family will do only if the trace has one member of it. */
static const char *need_one_domain(const Report *report) {
    const char *wanted = report->options.domain;
    if (is_word(wanted, "heap")) return "heap";
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Process, process, report->processes)
        for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++) {
            if (!report_shows(report, process, domain)) continue;
            const char *name = process->image->domains[domain];
            if (g_str_equal(name, wanted)) return name;
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, (void *)name);
        }
    if (!names->len) fail("--domain: nothing was recorded in '%s'", wanted);
    if (names->len == 1) return names->pdata[0];
    g_ptr_array_add(names, NULL);
    fail("--domain: an export holds one domain; choose among %s",
         g_strjoinv(", ", (char **)names->pdata));
}

static void clear_part(void *part) {
    g_clear_pointer(&((ExportPart *)part)->sites, g_ptr_array_unref);
}

static void find_parts(Export *export) {
    FOR_EACH (Process, process, export->report->processes)
        for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++) {
            const Domain *known = process->replay->ledger->domains[domain];
            /* A process that never allocated has a heap too, though nothing has named it. */
            const char *name = domain == DOMAIN_HEAP ? "heap" : process->image->domains[domain];
            if (!known || g_strcmp0(name, export->domain) != 0) continue;
            export->handles = known->handles;
            APPEND(ExportPart, export->parts, process, domain, NULL);
        }
}

/* Keeps the report's main process, or if that lacks the domain, the one with the highest peak. */
static void keep_one_part(Export *export) {
    ExportPart best = AT(ExportPart, export->parts, 0);
    const Process *first = export->report->main;
    FOR_EACH_VALUE (ExportPart, part, export->parts)
        if (best.process != first &&
            (part->process == first ||
             process_peak(part->process, part->domain) > process_peak(best.process, best.domain)))
            best = *part;
    if (export->parts->len > 1 && !export->report->options.pid)
        say("this format holds one process: exporting pid %d (%s); --pid chooses another",
            best.process->image->header.pid, command_text(best.process, 40));
    g_array_set_size(export->parts, 1);
    AT(ExportPart, export->parts, 0) = best;
}

int command_export(char **arguments) {
    static char *typed_format, *path, *at;
    static const GOptionEntry options[] = {
        TEXT_OPTION("format", &typed_format, "FORMAT", "massif, pprof or folded"),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to FILE, not to stdout", "FILE"},
        TEXT_OPTION("at", &at, "WHEN", "Export what was live at end, peak or a TIME"),
        {0},
    };
    char **operands = parse_arguments(
        arguments,
        &(Usage){"TRACE", "Write one domain, by default the heap, in another tool's format.",
                 options, selection_options, 1, 1, false});
    const Format *format = need_format(typed_format);
    ReportOptions wanted = selection();
    wanted.at = need_moment("--at", at, true);
    wanted.domain = wanted.domain ?: "heap";
    wanted.all_sites = true;
    wanted.history = format->timeline;

    Trace *trace = trace_need(operands[0]);
    Report *report = report_build(trace, &wanted);
    g_autoptr(GArray) parts = ARRAY_OF(ExportPart);
    g_array_set_clear_func(parts, clear_part);
    Export export = {report, need_one_domain(report), false, parts};
    find_parts(&export);
    if (format->timeline) keep_one_part(&export);
    FOR_EACH_VALUE (ExportPart, part, parts)
        part->sites = process_sites(report, part->process, (SiteQuery){.domain = part->domain});

    g_autoptr(GString) out = g_string_new(NULL);
    format->write(out, &export);
    write_output(path, out->str, out->len);
    print_warnings(report);
    report_free(report);
    trace_free(trace);
    return 0;
}
