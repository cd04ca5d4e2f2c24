/* Reports that no trace stands behind. */
#pragma once

#include "report/model/leaks.h"
#include "report/model/report.h"
#include "stacks.h"

#include <math.h>

static inline Usage *add_usage(Process *process, Usage usage) {
    g_ptr_array_add(process->usages, g_memdup2(&usage, sizeof usage));
    return process->usages->pdata[process->usages->len - 1];
}

/* One that ran for ten seconds and was judged. */
static inline Process *add_process(Report *report, int pid, double peak) {
    Process *process = report_add_process(report);
    process->name.pid = pid;
    process->name.host = "host";
    process->arguments = g_strsplit("/app/server --fast", " ", 0);
    process->end = process->workload.loops.end = report->duration = 10;
    process->ended = ENDED_EXIT;
    process->resident_peak = peak;
    process->judged = report->judged = true;
    add_usage(process, (Usage){"heap", .is_host_heap = true, .peak = peak, .unfreed = peak / 2});
    if (!report->main) report->main = process;
    return process;
}

/* In the main process's heap. */
static inline Finding *add_finding(Report *report, Verdict verdict, const char *stack,
                                   double per_second) {
    Growth growth = {
        per_second,     NAN, NAN, .live = 10 * per_second, .per_working_second = per_second,
        .per_pass = NAN};
    Finding *finding = finding_new((Finding){
        verdict, verdict == VERDICT_GROWING ? KIND_GROWING : KIND_OPEN, "it is slowing down",
        "Run longer.", .is_material = true, .domain = g_intern_string("heap"), .device = -1,
        .stack = stack_of(stack), .stacks = 1, .growth = growth, .end = 10});
    APPEND(Share, finding->shares, report->main->name, growth, 0, 10);
    finding->blamed = finding->stack;
    g_ptr_array_add(report->findings, finding);
    find_leaks(report);
    return finding;
}

static inline Site *add_site(const Process *process, const char *stack, int64_t bytes) {
    Site site = {stack_of(stack),     process->usages->pdata[0], -1,
                 .live_bytes = bytes, .live_blocks = 1,          .peak_bytes = bytes};
    g_ptr_array_add(process->sites, g_memdup2(&site, sizeof site));
    return process->sites->pdata[process->sites->len - 1];
}
