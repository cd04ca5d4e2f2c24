#include "record/attach/attachment.h"

#include "base/format.h"
#include "process/process.h"
#include "record/attach/internal.h"
#include "record/launch/program.h"
#include "trace/image.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

/* Seconds. A process gets the first to notice the wake flag by itself, before a thread is borrowed.
 */
#define NOTICE_TIME 0.02
#define REQUEST_PATIENCE 5.0
#define NUDGE_PATIENCE 0.5

static const char *send_request(Attachment *attachment, double patience) {
    request_post(&attachment->target, &attachment->listener, attachment->secret);
    int link = listener_accept(&attachment->listener, patience);
    if (link < 0) return NULL;
    const char *why = request_give_setup(&attachment->target, link, attachment->secret,
                                         attachment->folder, &attachment->open_trace);
    close(link);
    listener_close(&attachment->listener);
    attachment->state = why ? ATTACHMENT_GONE : ATTACHMENT_RECORDING;
    return why;
}

const char *attachment_begin(Attachment *attachment, Target target, const char *folder) {
    *attachment = (Attachment){target, .folder = folder, .copies = copies_new(target.pid)};
    const char *why = listener_open(&attachment->listener, &target), *unnudged = NULL;
    if (!why && target.wake_flag < 0)
        why = load_shim(&attachment->target, &attachment->listener, program_find_shim(false));
    if (why || getrandom(&attachment->secret, sizeof attachment->secret, 0) < 0) return why;
    patches_write_waiting(&attachment->target);
    for (double end = seconds_now() + REQUEST_PATIENCE; seconds_now() < end;) {
        why = send_request(attachment, NOTICE_TIME);
        if (attachment->state != ATTACHMENT_REQUESTED || target.untouchable) return why;
        if (process_has_ended(target.pid)) return "it has ended; attach to one that runs";
        unnudged = load_nudge(&attachment->target, NUDGE_PATIENCE);
    }
    return unnudged ? NULL
                    : "its shim does not answer: it may be out of descriptors, or a thread may "
                      "be stuck in the last recording; try again later";
}

static bool is_writing(const Attachment *attachment) {
    return attachment->open_trace.path &&
           image_writer(attachment->open_trace.file) == WRITER_RUNNING;
}

const char *attachment_poll(Attachment *attachment) {
    if (attachment->state == ATTACHMENT_REQUESTED && !process_has_ended(attachment->target.pid))
        return send_request(attachment, 0);
    if (is_writing(attachment))
        copies_hold(attachment->copies);
    else
        attachment->state = ATTACHMENT_GONE;
    return NULL;
}

TraceHeader attachment_header(const Attachment *attachment) {
    TraceHeader header;
    return attachment->open_trace.path &&
                   pread(attachment->open_trace.file, &header, sizeof header, 0) == sizeof header
               ? header
               : (TraceHeader){0};
}

static void write_field(const Attachment *attachment, size_t offset, const void *value,
                        size_t size) {
    if (attachment->open_trace.path &&
        pwrite(attachment->open_trace.file, value, size, (off_t)offset) < 0)
        say("cannot write to %s", attachment->open_trace.path);
}

void attachment_note_missed(const char *path) {
    Attachment attachment = {.open_trace = {path, open(path, O_RDWR | O_CLOEXEC)}};
    uint32_t missed = attachment_header(&attachment).untraced_forks + 1;
    write_field(&attachment, offsetof(TraceHeader, untraced_forks), &missed, sizeof missed);
    if (attachment.open_trace.file >= 0) close(attachment.open_trace.file);
}

/* An idle process may be long in noticing, so seep says when the trace ended. */
void attachment_dismiss(Attachment *attachment) {
    TraceHeader header = attachment_header(attachment);
    if (!is_writing(attachment) || header.ended) return;
    double age_ns = (double)instant_ns_between(instant_of_start(&header), instant_now());
    uint64_t ticks = header.start_ticks + (uint64_t)MAX(age_ns / header.ns_per_tick, 0);
    write_field(attachment, offsetof(TraceHeader, ended_ticks), &ticks, sizeof ticks);
    write_field(attachment, offsetof(TraceHeader, ended), &(uint32_t){END_LET_GO},
                sizeof(uint32_t));
    struct flock unlock = {.l_type = F_UNLCK, .l_start = LOCK_ATTACHED, .l_len = 1};
    fcntl(attachment->open_trace.file, F_OFD_SETLK, &unlock);
    request_wake(&attachment->target);
}

void attachment_see_off(Attachment *attachment, double deadline) {
    enum { POLL_US = 1000 };
    for (double nudge_at = seconds_now() + NOTICE_TIME;
         is_writing(attachment) && seconds_now() < deadline; g_usleep(POLL_US)) {
        if (seconds_now() < nudge_at) continue;
        if (load_nudge(&attachment->target, NUDGE_PATIENCE))
            deadline = MIN(deadline, seconds_now() + NUDGE_PATIENCE); /* it may only be idle */
        nudge_at = seconds_now() + NOTICE_TIME;
    }
}

/* A process that dies lets go of its files before it shows as ended, and of its memory before that.
 */
static bool has_lost_memory(const Attachment *attachment) {
    return !*process_field(attachment->target.pid, "VmSize");
}

bool attachment_may_be_killed(const Attachment *attachment) {
    return attachment->target.is_at_risk && has_lost_memory(attachment) &&
           attachment_header(attachment).ended != END_EXIT;
}

void attachment_clear(Attachment *attachment) {
    if (attachment->open_trace.path) {
        copies_write(attachment->copies, attachment->open_trace.path);
        close(attachment->open_trace.file);
    }
    copies_free(attachment->copies);
    listener_close(&attachment->listener);
    target_clear(&attachment->target);
}
