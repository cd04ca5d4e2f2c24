#include "record/attach/guest.h"

#include "base/format.h"
#include "process/process.h"
#include "record/attach/internal.h"
#include "record/launch/program.h"
#include "trace/image.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

/* Seconds. A process gets the first to hear the bell by itself, before a thread is borrowed. */
#define HEARING_TIME 0.02
#define SUMMONS_PATIENCE 5.0
#define NUDGE_PATIENCE 0.5

static const char *summon(Guest *guest, double patience) {
    summons_post(&guest->target, &guest->door, guest->secret);
    int link = door_accept(&guest->door, patience);
    if (link < 0) return NULL;
    const char *why =
        summons_give_order(&guest->target, link, guest->secret, guest->folder, &guest->commission);
    close(link);
    door_close(&guest->door);
    guest->state = why ? GUEST_GONE : GUEST_RECORDING;
    return why;
}

const char *guest_begin(Guest *guest, Target target, const char *folder) {
    *guest = (Guest){target, .folder = folder, .copies = copies_new(target.pid)};
    const char *why = door_open(&guest->door, &target), *unnudged = NULL;
    if (!why && target.bell < 0)
        why = load_shim(&guest->target, &guest->door, program_find_shim(false));
    if (why || getrandom(&guest->secret, sizeof guest->secret, 0) < 0) return why;
    for (double end = seconds_now() + SUMMONS_PATIENCE; seconds_now() < end;) {
        why = summon(guest, HEARING_TIME);
        if (guest->state != GUEST_SUMMONED || target.untouchable) return why;
        if (process_has_ended(target.pid)) return "it has ended; attach to one that runs";
        unnudged = load_nudge(&guest->target, NUDGE_PATIENCE);
    }
    return unnudged ? NULL
                    : "its shim does not answer: it may be out of descriptors, or a thread may "
                      "be stuck in the last recording; try again later";
}

static bool is_writing(const Guest *guest) {
    return guest->commission.path && image_writer(guest->commission.file) == WRITER_RUNNING;
}

const char *guest_poll(Guest *guest) {
    if (guest->state == GUEST_SUMMONED && !process_has_ended(guest->target.pid))
        return summon(guest, 0);
    if (is_writing(guest))
        copies_hold(guest->copies);
    else
        guest->state = GUEST_GONE;
    return NULL;
}

TraceHeader guest_header(const Guest *guest) {
    TraceHeader header;
    return guest->commission.path &&
                   pread(guest->commission.file, &header, sizeof header, 0) == sizeof header
               ? header
               : (TraceHeader){0};
}

static void write_field(const Guest *guest, size_t offset, const void *value, size_t size) {
    if (guest->commission.path && pwrite(guest->commission.file, value, size, (off_t)offset) < 0)
        say("cannot write to %s", guest->commission.path);
}

void guest_note_missed(const char *path) {
    Guest guest = {.commission = {path, open(path, O_RDWR | O_CLOEXEC)}};
    uint32_t missed = guest_header(&guest).untraced_forks + 1;
    write_field(&guest, offsetof(TraceHeader, untraced_forks), &missed, sizeof missed);
    if (guest.commission.file >= 0) close(guest.commission.file);
}

/* An idle process may be long in noticing, so seep says when the trace ended. */
void guest_dismiss(Guest *guest) {
    TraceHeader header = guest_header(guest);
    if (!is_writing(guest) || header.ended) return;
    double age_ns = (double)instant_ns_between(instant_of_start(&header), instant_now());
    uint64_t ticks = header.start_ticks + (uint64_t)MAX(age_ns / header.ns_per_tick, 0);
    write_field(guest, offsetof(TraceHeader, ended_ticks), &ticks, sizeof ticks);
    write_field(guest, offsetof(TraceHeader, ended), &(uint32_t){END_LET_GO}, sizeof(uint32_t));
    struct flock unlock = {.l_type = F_UNLCK, .l_start = LOCK_ATTACHED, .l_len = 1};
    fcntl(guest->commission.file, F_OFD_SETLK, &unlock);
    summons_ring(&guest->target);
}

void guest_see_off(Guest *guest, double deadline) {
    enum { POLL_US = 1000 };
    for (double nudge_at = seconds_now() + HEARING_TIME;
         is_writing(guest) && seconds_now() < deadline; g_usleep(POLL_US)) {
        if (seconds_now() < nudge_at) continue;
        if (load_nudge(&guest->target, NUDGE_PATIENCE))
            deadline = MIN(deadline, seconds_now() + NUDGE_PATIENCE); /* it may only be idle */
        nudge_at = seconds_now() + HEARING_TIME;
    }
}

/* A process that dies lets go of its files before it shows as ended, and of its memory before that.
 */
static bool has_lost_memory(const Guest *guest) {
    return !*process_field(guest->target.pid, "VmSize");
}

bool guest_may_be_killed(const Guest *guest) {
    return guest->target.is_at_risk && has_lost_memory(guest) &&
           guest_header(guest).ended != END_EXIT;
}

void guest_clear(Guest *guest) {
    if (guest->commission.path) {
        copies_write(guest->copies, guest->commission.path);
        close(guest->commission.file);
    }
    copies_free(guest->copies);
    door_close(&guest->door);
    target_clear(&guest->target);
}
