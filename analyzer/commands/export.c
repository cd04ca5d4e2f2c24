#include "base/format.h"
#include "commands/commands.h"
#include "domains.h"
#include "report/output/output.h"

static const ExportFormat *need_format(const char *typed) {
    if (!typed) fail("export needs --format %s", export_format_names());
    const ExportFormat *format = export_format(typed);
    if (!format) fail("--format: '%s' is not %s", typed, export_format_names());
    return format;
}

/* Domains are never summed, so a family will do only if the trace has one member of it. */
static const char *need_one_domain(const Report *report, const char *wanted) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Process, process, report->processes)
        FOR_EACH (Usage, usage, process->usages) {
            if (g_str_equal(usage->domain, wanted)) return usage->domain;
            if (!g_ptr_array_find_with_equal_func(names, usage->domain, g_str_equal, NULL))
                g_ptr_array_add(names, (void *)usage->domain);
        }
    if (!names->len) fail("--domain: nothing was recorded in '%s'", wanted);
    if (names->len == 1) return names->pdata[0];
    g_ptr_array_add(names, NULL);
    fail("--domain: an export holds one domain; choose among %s",
         g_strjoinv(", ", (char **)names->pdata));
}

static void find_processes(Export *export) {
    FOR_EACH (Process, process, export->report->processes) {
        const Usage *usage = process_usage(process, export->domain);
        if (!usage) continue;
        export->handles = usage->handles;
        g_ptr_array_add(export->processes, process);
    }
}

/* Keeps the report's main process, or if that lacks the domain, the one with the highest peak. */
static void keep_one_process(Export *export, bool was_chosen) {
    const Process *best = export->processes->pdata[0], *first = export->report->main;
    FOR_EACH (Process, process, export->processes)
        if (best != first && (process == first || process_usage(process, export->domain)->peak >
                                                      process_usage(best, export->domain)->peak))
            best = process;
    if (export->processes->len > 1 && !was_chosen)
        say("this format holds one process: exporting pid %d (%s); --pid chooses another",
            best->name.pid, command_text(best, 40));
    g_ptr_array_set_size(export->processes, 0);
    g_ptr_array_add(export->processes, (Process *)best);
}

int command_export(char **arguments) {
    static char *typed_format, *path, *at;
    const GOptionEntry options[] = {
        TEXT_OPTION("format", &typed_format, "FORMAT", export_format_names()),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to FILE, not to stdout", "FILE"},
        TEXT_OPTION("at", &at, "WHEN", "Export what was live at end, peak or a TIME"),
        {0},
    };
    char **operands = parse_arguments(
        arguments,
        &(Syntax){"TRACE", "Write one domain, by default the heap, in another tool's format.",
                  options, selection_options, 1, 1, false});
    const ExportFormat *format = need_format(typed_format);
    ReportOptions wanted = selection();
    wanted.at = need_moment("--at", at, true);
    wanted.domain = wanted.domain ?: domain_rows[ROW_HEAP].name;
    wanted.all_sites = true;
    wanted.charts_sites = format->is_timeline;

    Analysis *analysis = analysis_run(trace_need(operands[0]), &wanted);
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    Export export = {analysis_report(analysis), .processes = processes};
    export.domain = need_one_domain(export.report, wanted.domain);
    find_processes(&export);
    if (format->is_timeline) keep_one_process(&export, wanted.pid);
    FOR_EACH (Process, process, processes)
        analysis_name_sites(analysis, process, (SiteQuery){.domain = export.domain});
    Report *report = analysis_finish(analysis);

    g_autoptr(GString) out = g_string_new(NULL);
    format->write(out, &export);
    write_output(path, out->str, out->len);
    print_warnings(report);
    report_free(report);
    return 0;
}
