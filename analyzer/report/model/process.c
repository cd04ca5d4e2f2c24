/* Copies what the report says of a process out of its image and its History. */

#include "report/model/internal.h"

#include "base/format.h"

#include <math.h>
#include <string.h>

char **arguments_of(const TraceHeader *header) {
    GPtrArray *arguments = g_ptr_array_new();
    for (size_t at = 0, length; at < header->command_size; at += length + 1) {
        length = strnlen(header->command + at, header->command_size - at);
        g_ptr_array_add(arguments, g_utf8_make_valid(header->command + at, (gssize)length));
    }
    g_ptr_array_add(arguments, NULL);
    return (char **)g_ptr_array_free(arguments, false);
}

/* A process cannot note its own death by a signal, but the parent that collects it can. */
static int signal_seen_by_parent(const Trace *trace, const Image *image) {
    FOR_EACH (Image, parent, trace->images) {
        if (parent->header.pid != image->header.ppid ||
            strcmp(parent->header.host, image->header.host) != 0)
            continue;
        FOR_EACH_VALUE (Child, child, parent->children)
            if (child->reaped && child->outcome && child->pid == image->header.pid &&
                image_seconds(parent, (double)child->ticks) >= image->start)
                return child->outcome;
    }
    return 0;
}

void describe_ending(Process *process, const Image *image, const Trace *trace) {
    static const Ending endings[] = {
        [END_UNKNOWN] = ENDED_UNKNOWN, [END_EXIT] = ENDED_EXIT,  [END_EXEC] = ENDED_EXEC,
        [END_SIGNAL] = ENDED_SIGNAL,   [END_OOM] = ENDED_SIGNAL, [END_LET_GO] = ENDED_LET_GO};
    process->running = image->running;
    process->was_attached = image->header.flags & TRACE_ATTACHED;
    process->has_older_heap = process->was_attached || *image->header.forked_from;
    process->was_cut = image->header.stopped_ticks;
    process->ended =
        image->running && !image->header.ended ? ENDED_NOT_YET : endings[image->header.ended];
    process->end_code = (int)image->header.end_code;
    process->out_of_memory = image->header.ended == END_OOM;
    int signal = process->ended == ENDED_UNKNOWN ? signal_seen_by_parent(trace, image) : 0;
    if (signal) process->ended = ENDED_SIGNAL, process->end_code = signal;
}

/* An interpreter that starts itself again with no script does so for a worker of its own script. */
static bool runs_the_same(char *const *own, char *const *starters) {
    return *own && *starters && g_str_equal(base_name(*own), base_name(*starters)) &&
           (!script_of(own) || g_strcmp0(script_of(own), script_of(starters)) == 0);
}

void describe_master(Process *process, const Process *starter) {
    bool is_worker = starter && (starter->running || starter->end >= process->end) &&
                     runs_the_same(process->arguments, starter->arguments);
    process->master = is_worker ? starter : NULL;
}

static Usage *usage_of(const Recorded *recorded, int number) {
    const History *history = recorded->history;
    const Domain *domain = history->domains[number];
    int64_t live = 0, unfreed = 0;
    for (guint i = 0; i < history->accounts->len; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        if (account->domain != number) continue;
        if (!AT(guint, recorded->verdicts.suppressions, i))
            unfreed += domain_measure(domain, account->now.live);
        live += domain_measure(domain, history_at_moment(history, i).live);
    }
    Usage usage = {.domain = domain->name,
                   .handles = domain->handles,
                   .is_host_heap = number == DOMAIN_HEAP,
                   .peak = domain_level(domain, domain->peak),
                   .peak_time = domain->peak_time,
                   .live = domain_level(domain, live),
                   .unfreed = domain_level(domain, unfreed),
                   .level = g_array_ref(domain->level),
                   .high = g_array_ref(domain->high),
                   .device_peaks = ARRAY_OF(double)};
    FOR_EACH_VALUE (DeviceLevel, device, domain->devices)
        APPEND(double, usage.device_peaks, (double)device->peak);
    if (number == DOMAIN_HEAP) {
        usage.sample_interval = (double)history->sample_interval;
        usage.unseen = recorded->verdicts.unseen;
    }
    return g_memdup2(&usage, sizeof usage);
}

static void describe_resident(Process *process, const Recorded *recorded) {
    const History *history = recorded->history;
    const Workload *workload = &recorded->verdicts.workload;
    bool at_peak = recorded->options->at.kind == MOMENT_PEAK;
    process->resident = resident_at(history, at_peak ? history->domains[DOMAIN_HEAP]->peak_time
                                                     : history->moment_time);
    process->settled = resident_at(history, workload->skip_reason ? INFINITY : workload->loops.end);
    process->has_os_domains = history->has_os_domains;
    FOR_EACH_VALUE (ResidentPoint, sample, history->resident)
        if (sample->total > sample->files)
            process->resident_peak = fmax(process->resident_peak, sample->peak);
    double level = 0;
    guint next = 0;
    FOR_EACH_VALUE (double, time, history->chart_times) {
        for (; next < history->resident->len; next++) {
            const ResidentPoint *sample = &AT(ResidentPoint, history->resident, next);
            if (sample->time > *time) break;
            if (sample->total > 0) level = sample->total;
        }
        g_array_append_val(process->resident_levels, level);
    }
}

void describe_process(const Recorded *recorded) {
    const Image *image = recorded->image;
    const History *history = recorded->history;
    const Verdicts *verdicts = &recorded->verdicts;
    Process *process = recorded->process;
    if (!process->arguments) process->arguments = arguments_of(&image->header);
    process->parent_pid = image->header.ppid;
    process->start = history->start;
    process->end = history->end;
    process->recorded_holders = image->header.flags & TRACE_HOLDERS;
    process->is_thinned = trace_is_thinned(&image->header);
    process->sample_interval = history->sample_interval;
    process->lost_events = image_lost_events(image);

    process->workload = verdicts->workload;
    process->judged = !verdicts->workload.skip_reason;
    g_array_unref(process->phases);
    process->phases = g_array_ref(verdicts->phases);
    process->site_count = 0;
    FOR_EACH_VALUE (Account, account, history->accounts) process->site_count += !account->lineage;

    g_ptr_array_set_size(process->usages, 0);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++)
        if (history_domain(history, number, recorded->options->domain))
            g_ptr_array_add(process->usages, usage_of(recorded, number));
    process->heap_peak = (double)history->domains[DOMAIN_HEAP]->peak;
    g_array_unref(process->chart_times);
    process->chart_times = g_array_ref(history->chart_times);
    describe_resident(process, recorded);
    describe_pools(recorded);
}
