#include "record/attach/attach.h"

#include "base/format.h"
#include "process/process.h"
#include "record/attach/attachment.h"
#include "record/attach/family.h"
#include "record/launch/folder.h"
#include "words.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Seconds: between looks at the processes, and for all of them to close their traces. */
#define POLL_TIME 0.1
#define LEAVING_PATIENCE 5.0

#define WAS_KILLED "has died, and its seccomp filter may have killed it for a call of seep's"

typedef struct {
    const AttachWish *wish;
    Recording *recording;
    int root;
    GArray *attachments; /* Attachment */
    Family *family;
    int signals;
    int killed;   /* a process that --despite-seccomp may have cost its life, or 0 */
    double start; /* when the first began to record; 0 until then */
    uint64_t bytes_of_gone;
    const char *path_of_gone; /* the file of the last to go */
    bool has_status_line, has_passed_over;
} Visit;

static void end_status_line(Visit *visit) {
    if (visit->has_status_line) fputs("\r\033[K", stderr);
    visit->has_status_line = false;
}

static void show_progress(Visit *visit) {
    if (visit->wish->is_quiet || !isatty(STDERR_FILENO) || !visit->start) return;
    uint64_t bytes = visit->bytes_of_gone;
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments)
        bytes += attachment_header(attachment).end;
    double seconds = visit->wish->seconds;
    fprintf(stderr, "\rseep: %s%s, %u process%s, %s written\033[K",
            format_seconds(floor(seconds_now() - visit->start)),
            isinf(seconds) ? "" : text(" of %s", format_seconds(seconds)), visit->attachments->len,
            visit->attachments->len == 1 ? "" : "es", format_bytes((double)bytes));
    visit->has_status_line = true;
}

static _Noreturn void give_up(Visit *visit, const char *why) {
    background_stop(&visit->recording->watcher);
    background_stop(&visit->recording->compactor);
    if (!visit->recording->is_shared) folder_remove_trace(visit->recording->folder);
    if (visit->recording->is_new) rmdir(visit->recording->folder);
    fail("cannot attach to pid %d: %s", visit->root, visit->killed ? "it " WAS_KILLED : why);
}

/* The trace must not look whole without that process. */
static void note_missed(const Visit *visit) {
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments)
        if (attachment->open_trace.path) return attachment_note_missed(attachment->open_trace.path);
    if (visit->path_of_gone) attachment_note_missed(visit->path_of_gone);
}

static void miss(Visit *visit, int pid, const char *why) {
    if (pid == visit->root && !visit->start) give_up(visit, why);
    if (process_has_ended(pid)) return;
    end_status_line(visit);
    say("cannot attach to pid %d: %s", pid, why);
    note_missed(visit);
}

static void pass_over(Visit *visit, int child) {
    if (visit->wish->alone || process_has_ended(child)) return;
    if (!visit->has_passed_over && !visit->wish->is_quiet) {
        end_status_line(visit);
        say("pid %d has child processes; add --children to record them, or --alone to leave them "
            "out",
            visit->root);
    }
    visit->has_passed_over = true;
    note_missed(visit);
}

static void part_with(Visit *visit, Attachment *attachment) {
    if (attachment_may_be_killed(attachment)) visit->killed = attachment->target.pid;
    attachment_clear(attachment);
}

static void welcome(Visit *visit, Target target) {
    Attachment attachment;
    const char *why = attachment_begin(&attachment, target, visit->recording->absolute);
    if (!why) {
        g_array_append_val(visit->attachments, attachment);
        return;
    }
    part_with(visit, &attachment);
    miss(visit, target.pid, why);
}

static void welcome_newcomers(Visit *visit) {
    g_autoptr(GArray) pids = family_newcomers(visit->family);
    FOR_EACH_VALUE (int, pid, pids) {
        if (!visit->wish->children && *pid != visit->root) {
            pass_over(visit, *pid);
            continue;
        }
        Target target;
        const char *why = target_inspect(&target, *pid, visit->wish->despite_seccomp);
        if (why)
            target_clear(&target), miss(visit, *pid, why);
        else
            welcome(visit, target);
    }
}

static void announce(Visit *visit) {
    visit->start = seconds_now();
    if (visit->wish->is_quiet) return;
    double seconds = visit->wish->seconds;
    say("recording pid %d%s; Ctrl-C lets go", visit->root,
        isinf(seconds) ? "" : text(" for %s", format_seconds(seconds)));
}

static void look_after_attachments(Visit *visit) {
    for (guint i = visit->attachments->len; i--;) {
        Attachment *attachment = &AT(Attachment, visit->attachments, i);
        int pid = attachment->target.pid;
        const char *why = attachment_poll(attachment);
        if (why) miss(visit, pid, why);
        if (attachment->state == ATTACHMENT_RECORDING && !visit->start) announce(visit);
        if (attachment->state != ATTACHMENT_GONE) continue;
        TraceHeader header = attachment_header(attachment);
        if (header.ended == END_EXEC) family_recall(visit->family, pid);
        visit->bytes_of_gone += header.end;
        visit->path_of_gone = attachment->open_trace.path ?: visit->path_of_gone;
        part_with(visit, attachment);
        g_array_remove_index(visit->attachments, i);
    }
}

static bool goes_on(const Visit *visit) {
    return visit->attachments->len || (family_has_young(visit->family) &&
                                       (visit->wish->children || !process_has_ended(visit->root)));
}

/* Returns false if a signal has come. A process that knocks must not be kept waiting. */
static bool rest(const Visit *visit, double seconds) {
    g_autoptr(GArray) waits =
        APPEND(struct pollfd, ARRAY_OF(struct pollfd), visit->signals, POLLIN);
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments)
        APPEND(struct pollfd, waits, attachment->listener.socket, POLLIN);
    poll((struct pollfd *)waits->data, waits->len, (int)ceil(seconds * 1000));
    return read(visit->signals, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) < 0;
}

static void stay(Visit *visit) {
    for (double begun = seconds_now();;) {
        TEXT_SCOPE;
        look_after_attachments(visit);
        if (visit->start) welcome_newcomers(visit);
        show_progress(visit);
        double left = (visit->start ? visit->start : begun) + visit->wish->seconds - seconds_now();
        if (left <= 0 || !goes_on(visit) || !rest(visit, fmin(left, POLL_TIME))) break;
    }
    end_status_line(visit);
}

/* A brief attach can end before the children of a new process are old enough to count. */
static void pass_over_young(Visit *visit) {
    const AttachWish *wish = visit->wish;
    if (wish->children || wish->alone || visit->has_passed_over || !family_has_young(visit->family))
        return;
    g_usleep((gulong)(FAMILY_LEAST_AGE * G_USEC_PER_SEC));
    g_autoptr(GArray) pids = family_newcomers(visit->family);
    FOR_EACH_VALUE (int, pid, pids)
        if (*pid != visit->root) pass_over(visit, *pid);
}

/* The watcher takes its last snapshots as it stops, so that comes first. */
static void leave(Visit *visit) {
    if (!visit->start)
        give_up(visit, "its shim wakes at its next allocation, and has not; wait longer");
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments)
        if (attachment->state == ATTACHMENT_REQUESTED)
            miss(visit, attachment->target.pid, "its shim has not woken; wait longer");
    pass_over_young(visit);
    background_stop(&visit->recording->watcher);
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments) attachment_dismiss(attachment);
    double deadline = seconds_now() + LEAVING_PATIENCE;
    FOR_EACH_VALUE (Attachment, attachment, visit->attachments)
        attachment_see_off(attachment, deadline), part_with(visit, attachment);
    background_stop(&visit->recording->compactor);
}

/* Each process takes some, and each library of a container one more. */
static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void attach(const AttachWish *wish, Recording *recording) {
    if (recording->allocator) fail("--allocator: a running process cannot change its allocator");
    if (is_word(g_getenv("SEEP_UNWIND") ?: "", "libunwind"))
        fail("--unwind: libunwind can be chosen only when a process starts");
    allow_many_descriptors();
    Target target;
    const char *why = target_inspect(&target, wish->pid, wish->despite_seccomp);
    if (why) fail("cannot attach to pid %d: %s", wish->pid, why);
    recording_begin(recording, NULL);

    sigset_t ending, before;
    sigemptyset(&ending);
    for (const int *number = (int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0}; *number; number++)
        sigaddset(&ending, *number);
    sigprocmask(SIG_BLOCK, &ending, &before);
    Visit visit = {wish,
                   recording,
                   target.pid,
                   ARRAY_OF(Attachment),
                   family_new(target.pid),
                   signalfd(-1, &ending, SFD_NONBLOCK | SFD_CLOEXEC)};
    welcome(&visit, target);
    stay(&visit);
    leave(&visit);
    g_array_set_size(visit.attachments, 0);
    while (!rest(&visit, 0)) continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(visit.signals);
    family_free(visit.family);
    g_array_unref(visit.attachments);
    if (visit.killed) fail("pid %d " WAS_KILLED, visit.killed);
}
