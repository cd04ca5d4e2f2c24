/* Says what a report lacks, so that it never looks complete when it is not. */

#include "base/format.h"
#include "report/model/internal.h"
#include "symbols/module.h"

#include <errno.h>
#include <string.h>

enum { MOST_ALIKE = 5 };

#define WHY_UNTRACED "it may be static, setuid or sandboxed, or unable to write to the trace folder"

static void warn(Report *report, bool incomplete, const char *sentence) {
    sentence = intern_text(sentence, -1);
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->text == sentence) return;
    APPEND(Warning, report->warnings, sentence, incomplete);
}

static const char *why_stopped(int error) {
    switch (error) {
    case EDQUOT: return "the size cap, which --max-size sets, or a disk quota was reached";
    case STOP_NO_COMPACTOR:
        return "the trace reached SEEP_KEEP with nothing to compact it: run `seep watch` beside it";
    case STOP_COMPACTOR_BEHIND: return "compacting could not keep up: try --sample";
    case STOP_NO_CLOCK: return "the program turned the processor's clock off, with PR_SET_TSC";
    case STOP_NO_ROOM:
        return "the trace had taken its share of the free space, and the rest was left to the "
               "program";
    case STOP_NO_MEMORY:
        return "the trace is in memory, on tmpfs, and had taken its share: record to a disk";
    case EFBIG: return "the file-size limit was reached";
    case ENOENT: return "the trace folder was deleted or moved";
    case ENOSYS: return "the program's seccomp filter forbids it";
    case EAGAIN: return text("more than %d threads ran at once", TRACE_MAX_STREAMS);
    default: return g_strerror(error);
    }
}

static bool has_unseen_heap(const Recorded *recorded) {
    return recorded->image->header.flags & TRACE_BYPASSED &&
           !recorded->history->domains[DOMAIN_HEAP]->peak;
}

static const char *loss_in(const Recorded *recorded) {
    const Image *image = recorded->image;
    const TraceHeader *header = &image->header;
    double lost = (double)image_lost_events(image);
    if (recorded->is_overtaken) return "it was compacted each time that it was read; try again";
    if (image->damage)
        return text("%s is damaged (%s); only its intact part is shown", base_name(image->path),
                    image->damage);
    if (header->stopped_ticks)
        return text("recording stopped after %s (%s); %s missing",
                    format_seconds(image_end(image) - image->start),
                    why_stopped((int)header->stop_errno),
                    lost > 0 ? text("%s and all later growth are", format_plural(lost, "event"))
                             : "all that came later is");
    if (lost > 0) return text("%s could not be recorded", format_plural(lost, "event"));
    if (recorded->history->unknown_sites && !image->running)
        return "the stacks of some blocks are missing from the trace";
    if (has_unseen_heap(recorded) &&
        (!recorded->process->resident_peak || recorded->options->domain))
        return "it has a malloc of its own, built in or preloaded ahead of libseep.so, so its heap "
               "was not recorded";
    if (header->untraced_forks && header->flags & TRACE_ATTACHED)
        return text(
            "%s went unrecorded: seep attach lacked --children, or could not attach to them",
            format_plural(header->untraced_forks, "child process"));
    if (header->untraced_forks)
        return text("%s could not write to the trace folder",
                    format_plural(header->untraced_forks, "forked worker"));
    return NULL;
}

typedef struct {
    GHashTable *last_image; /* by host and pid */
    GHashTable *reaped;     /* the last time that a parent collected it, by host and pid */
    bool has_lost_members;  /* so a brief one that is missing may well have been traced */
} Family;

static const char *process_key(const Image *image, int pid) {
    return text("%s %d", image->header.host, pid);
}

static Family family_of(const Trace *trace) {
    Family family = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     trace->removed.count};
    FOR_EACH (Image, image, trace->images) {
        g_hash_table_insert(family.last_image, g_strdup(process_key(image, image->header.pid)),
                            image);
        FOR_EACH_VALUE (Child, child, image->children) {
            double time = image_seconds(image, (double)child->ticks);
            if (child->reaped)
                g_hash_table_insert(family.reaped, g_strdup(process_key(image, child->pid)),
                                    g_memdup2(&time, sizeof time));
        }
    }
    return family;
}

/* Static and setuid programs ignore LD_PRELOAD. A brief helper, such as ldconfig, is worth a word;
 * one that ran for much of the job may be the job. */
static void warn_of_program(Report *report, const Family *family, const Image *starter, int pid,
                            double start) {
    const double *reaped = g_hash_table_lookup(family->reaped, process_key(starter, pid));
    bool is_root =
        pid == starter->header.pid && !(family->has_lost_members && starter->packed) &&
        !g_hash_table_contains(family->last_image, process_key(starter, starter->header.ppid));
    if (is_root || (reaped && *reaped - start > report->duration / 4))
        warn(report, true, text("pid %d ran a program that was not traced: %s", pid, WHY_UNTRACED));
    else if (!family->has_lost_members)
        warn(report, false, "a helper program was not traced: " WHY_UNTRACED);
}

static void warn_of_untraced(Report *report, const Family *family, const Image *image) {
    if (image->running || image->header.flags & TRACE_ATTACHED ||
        !g_file_test(report->path, G_FILE_TEST_IS_DIR))
        return;
    if (image->header.ended == END_EXEC &&
        g_hash_table_lookup(family->last_image, process_key(image, image->header.pid)) == image)
        warn_of_program(report, family, image, image->header.pid, image_end(image));
    for (guint i = 0; i < image->children->len; i++) {
        const Child *child = &AT(Child, image->children, i);
        bool failed = child->outcome || (i + 1 < image->children->len &&
                                         child[1].pid == child->pid && !child[1].reaped);
        if (!child->reaped && !failed &&
            !g_hash_table_contains(family->last_image, process_key(image, child->pid)))
            warn_of_program(report, family, image, child->pid,
                            image_seconds(image, (double)child->ticks));
    }
}

/* For a trace that has no count of its images. A child that was collected but not spawned was a
 * fork, and each of those makes a file. */
static void warn_of_missing_forks(Report *report, const Family *family, const Image *image) {
    if (family->has_lost_members || image->header.untraced_forks ||
        !g_file_test(report->path, G_FILE_TEST_IS_DIR))
        return;
    g_autoptr(GHashTable) spawned = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE (Child, child, image->children)
        if (!child->reaped) g_hash_table_add(spawned, GINT_TO_POINTER(child->pid));
    FOR_EACH_VALUE (Child, child, image->children)
        if (!g_hash_table_contains(spawned, GINT_TO_POINTER(child->pid)) &&
            !g_hash_table_contains(family->last_image, process_key(image, child->pid)))
            return warn(report, true,
                        text("pid %d had a worker whose file is missing from the trace",
                             image->header.pid));
}

static void warn_of_bound(Report *report, const Trace *trace) {
    const TraceBound *bound = &trace->bound;
    if (bound->bound && bound->most_used > bound->bound)
        warn(report, false,
             text("the trace has taken up to %s, which is over its bound of %s%s",
                  format_bytes((double)bound->most_used), format_bytes((double)bound->bound),
                  bound->is_default ? "" : "; raise --keep"));
    uint64_t unrecorded = bound->unrecorded + trace->counts.unrecorded;
    if (unrecorded)
        warn(report, true,
             text("the trace was full, so it has nothing of %s; %s",
                  format_plural((double)unrecorded, "program"),
                  bound->bound && !bound->is_default ? "run `seep watch` beside SEEP_KEEP"
                                                     : "record where there is more room"));
    if (trace->removed.count > trace->removed.unmatched)
        warn(report, false,
             text("to stay within its bound, the trace has left out %s that did little, or that "
                  "held less than other runs of the same command",
                  format_plural((double)(trace->removed.count - trace->removed.unmatched),
                                "ended program")));
    if (trace->removed.unmatched)
        warn(report, true,
             text("the trace had no room for %s, whose work was not judged",
                  format_plural((double)trace->removed.unmatched, "ended program")));
}

void warnings_gather(Report *report, const Trace *trace, const GPtrArray *all_recorded) {
    g_array_set_size(report->warnings, 0);
    report->unseen_heap = NULL;
    const GPtrArray *skipped = trace->skipped;
    for (guint i = 0; i < MIN(skipped->len, MOST_ALIKE); i++) warn(report, true, skipped->pdata[i]);
    if (skipped->len > MOST_ALIKE)
        warn(report, true, text("%u more files cannot be read either", skipped->len - MOST_ALIKE));
    warn_of_bound(report, trace);
    int losses = 0;
    Family family = family_of(trace);
    FOR_EACH (Recorded, recorded, all_recorded) {
        const TraceHeader *header = &recorded->image->header;
        const char *loss = loss_in(recorded);
        if (loss && ++losses <= MOST_ALIKE)
            warn(report, true, text("pid %d: %s", header->pid, loss));
        if (!loss && has_unseen_heap(recorded)) {
            if (!report->unseen_heap) report->unseen_heap = recorded->process;
            if (report->unseen_heap == recorded->process)
                warn(report, false, report_unseen_heap(report));
        } else if (!loss && header->flags & TRACE_BYPASSED)
            warn(report, false,
                 text("%.*s has a malloc of its own; only the calls that it passes on are recorded",
                      (int)sizeof header->command, header->command));
        if (header->flags & TRACE_NO_LOCKS &&
            header->flags & (TRACE_HOLDERS | TRACE_UNASKED_HOLDERS))
            warn(report, false, NO_LOCKS);
        if (header->past_limit)
            warn(report, false,
                 text("pid %d has more than 16 million distinct frames and sites; later ones have "
                      "no stack",
                      header->pid));
        FOR_EACH (char, sentence, recorded->image->warnings) warn(report, false, sentence);
        FOR_EACH (char, sentence, recorded->image->gaps) warn(report, true, sentence);
        if (recorded->process->hidden_pool) warn(report, true, recorded->process->hidden_pool);
        if (unrecorded_gpu(recorded->image)) warn(report, false, unrecorded_gpu(recorded->image));
        if (header->misses_opencl)
            warn(report, true,
                 "an OpenCL loader ran without seep's layer, so its calls are not recorded; try "
                 "another loader, such as ocl-icd");
        warn_of_untraced(report, &family, recorded->image);
        if (!trace->counts.images) warn_of_missing_forks(report, &family, recorded->image);
    }
    g_hash_table_unref(family.last_image);
    g_hash_table_unref(family.reaped);
    if (report->judged && !report_checked_resident(report))
        warn(report, false,
             "resident memory was not checked, as /proc could not be read; memory that bypasses "
             "the hooks would not show");
    if (losses > MOST_ALIKE)
        warn(report, true, text("%d more processes are incomplete too", losses - MOST_ALIKE));
}

static bool is_in_a_finding(const Report *report, const char *function) {
    FOR_EACH (Finding, finding, report->findings)
        for (int i = 0; i < finding->stack->depth; i++)
            if (frame_is_called(finding->stack->frames[i], function)) return true;
    return false;
}

void warnings_add_symbols(Report *report) {
    for (char **name = namer_skipped; name && *name && report->findings->len; name++)
        if (!is_in_a_finding(report, *name))
            warn(report, false, text("--skip: no finding has a function called '%s'", *name));
    guint others = report->warnings->len;
    FOR_EACH (char, sentence, module_warnings()) warn(report, false, sentence);
    while (others < report->warnings->len)
        AT(Warning, report->warnings, others++).lacks_names = true;
}
