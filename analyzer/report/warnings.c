#include "report/warnings.h"

#include "base/format.h"
#include "symbols/module.h"

#include <errno.h>
#include <string.h>

enum { MOST_ALIKE = 5 };

static void warn(Report *report, bool incomplete, const char *sentence) {
    sentence = intern_text(sentence, -1);
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->text == sentence) return;
    APPEND(Warning, report->warnings, sentence, incomplete);
}

static const char *why_stopped(int error) {
    switch (error) {
    case EDQUOT: return "the size cap or a disk quota was reached";
    case EFBIG: return "the file-size limit was reached";
    case ENOENT: return "the trace folder was deleted or moved";
    case EAGAIN: return text("more than %d threads ran at once", TRACE_MAX_STREAMS);
    default: return g_strerror(error);
    }
}

static const char *loss_in(const Process *process) {
    const Image *image = process->image;
    const TraceHeader *header = &image->header;
    double lost = (double)image_lost_events(image);
    if (image->damage)
        return text("%s is damaged (%s); only its intact part is shown", base_name(image->path),
                    image->damage);
    if (header->stopped_ticks)
        return text("recording stopped after %s (%s); %s and all later growth are missing",
                    format_seconds(image_end(image) - image->start),
                    why_stopped((int)header->stop_errno), format_plural(lost, "event"));
    if (lost > 0) return text("%s could not be recorded", format_plural(lost, "event"));
    if (process->replay->ledger->unknown_sites && !image->running)
        return "the stacks of some blocks are missing from the trace";
    if (header->flags & TRACE_BYPASSED && !process->replay->ledger->domains[DOMAIN_HEAP]->peak)
        return "it has a malloc of its own, built in or preloaded ahead of libseep.so, so its heap "
               "was not recorded";
    if (header->untraced_forks)
        return text("%s could not write to the trace folder",
                    format_plural(header->untraced_forks, "forked worker"));
    return NULL;
}

static bool has_later_image(const Trace *trace, const Image *image, int pid) {
    FOR_EACH (Image, other, trace->images)
        if (other != image && other->header.pid == pid && other->start >= image->start &&
            strcmp(other->header.host, image->header.host) == 0)
            return true;
    return false;
}

/* Static and setuid programs ignore LD_PRELOAD. */
static void warn_of_untraced(Report *report, const Process *process) {
    const Image *image = process->image;
    if (!g_file_test(report->trace->path, G_FILE_TEST_IS_DIR)) return;
    if (image->header.ended == END_EXEC &&
        !has_later_image(report->trace, image, image->header.pid))
        warn(report, true,
             text("pid %d went on to run a program that was not traced: it may be static or setuid",
                  image->header.pid));
    int untraced = 0;
    FOR_EACH_VALUE (Child, child, image->children)
        untraced += !child->signal && !has_later_image(report->trace, image, child->pid);
    if (untraced && !image->running)
        warn(report, false,
             text("pid %d started %s that could not be traced: static or setuid", image->header.pid,
                  format_plural(untraced, "program")));
}

void warnings_gather(Report *report) {
    g_array_set_size(report->warnings, 0);
    FOR_EACH (char, sentence, report->trace->skipped) warn(report, true, sentence);
    int losses = 0;
    FOR_EACH (Process, process, report->processes) {
        const TraceHeader *header = &process->image->header;
        const char *loss = loss_in(process);
        if (loss && ++losses <= MOST_ALIKE)
            warn(report, true, text("pid %d: %s", header->pid, loss));
        if (!loss && header->flags & TRACE_BYPASSED)
            warn(
                report, false,
                text(
                    "pid %d has a malloc of its own; only the calls that it passes on are recorded",
                    header->pid));
        if (header->past_limit)
            warn(report, false,
                 text("pid %d has more than 16 million distinct frames and sites; later ones have "
                      "no stack",
                      header->pid));
        FOR_EACH (char, sentence, process->image->warnings) warn(report, false, sentence);
        warn_of_untraced(report, process);
    }
    if (losses > MOST_ALIKE)
        warn(report, true, text("%d more processes are incomplete too", losses - MOST_ALIKE));
}

void warnings_add_symbols(Report *report) {
    FOR_EACH (char, sentence, module_warnings()) warn(report, false, sentence);
}
