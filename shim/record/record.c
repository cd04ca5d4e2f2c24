#include "record/record.h"

#include "base/config.h"
#include "record/resident.h"
#include "record/schedule.h"
#include "site/site.h"
#include "trace/fold.h"

static void record_event(enum trace_op op, uint64_t ticks, uintptr_t key, size_t size,
                         uint32_t origin, void *frame) {
    Thread *thread = thread_enter();
    if (!thread) return;
    /* Defining a site takes a stamp, which an earlier one could then not precede. */
    uint64_t last = thread->last_ticks;
    uint32_t subject = frame ? site_here(thread, origin, frame) : origin;
    if (op == OP_ACQUIRE || op == OP_MAP) schedule_acquiring(thread, subject, size);
    if (op == OP_RELEASE || op == OP_UNMAP) schedule_released(thread);
    if (ring_has_room(thread)) {
        if (ticks) thread->last_ticks = last;
        /* The real call may have begun before `seep attach` came. */
        if (ticks && ticks < file_header->start_ticks) ticks = file_header->start_ticks;
        fold_disown(thread, key);
        clock_fence();
        ring_put(thread, op, ticks ? ring_stamp_at(thread, ticks) : ring_stamp(thread), key,
                 size < TRACE_MAX_SIZE ? size : TRACE_MAX_SIZE, subject);
        if (frame) resident_poll(thread, false);
    }
    thread_leave(thread);
}

int record_domain(enum domain_row row, const char *member) {
    static int warned;
    int domain = domain_number(row, member);
    if (domain == NO_DOMAIN && SWAP_IF(warned, 0, 1))
        trace_warn(NOTE_GAP,
                   "more than 254 pools and other domains; the later ones are not recorded");
    return domain;
}

void record_acquire(int domain, int device, uintptr_t key, size_t size, void *frame) {
    if (domain == NO_DOMAIN) return;
    bool is_handle = domain_counts_handles(domain);
    record_event(OP_ACQUIRE, 0, key, is_handle ? 0 : size,
                 ORIGIN(domain, is_handle ? CALL_HANDLE : CALL_OTHER, device), frame);
}

void record_release(int domain, uintptr_t key) { record_release_at(domain, 0, key); }

void record_undo(int domain, uintptr_t key) {
    if (domain != NO_DOMAIN) record_event(OP_UNDO, 0, key, 0, domain, NULL);
}

/* Entering starts the image, and so chooses the clock. */
uint64_t record_stamp(void) {
    Thread *thread = thread_enter();
    if (!thread) return 0;
    uint64_t ticks = ring_stamp(thread);
    thread_leave(thread);
    return ticks;
}

void record_acquire_at(int domain, uint64_t ticks, uintptr_t key, size_t size, void *frame) {
    if (domain == NO_DOMAIN) return;
    enum trace_call call = domain_counts_handles(domain) ? CALL_HANDLE : CALL_OTHER;
    record_event(OP_ACQUIRE, ticks, key, size, ORIGIN(domain, call, -1), frame);
}

void record_release_at(int domain, uint64_t ticks, uintptr_t key) {
    if (domain != NO_DOMAIN) record_event(OP_RELEASE, ticks, key, 0, domain, NULL);
}

void record_mapping(int domain, const void *start, size_t length, void *frame) {
    if (domain == NO_DOMAIN) return;
    record_event(OP_MAP, 0, (uintptr_t)start, sys_whole_pages(length),
                 ORIGIN(domain, CALL_MMAP, -1), frame);
}

void record_range(enum trace_op op, uint64_t ticks, const void *start, size_t length,
                  enum trace_call call, void *frame) {
    record_event(op, ticks, (uintptr_t)start, sys_whole_pages(length),
                 frame ? ORIGIN(DOMAIN_MMAP, call, -1) : 0, frame);
}

void record_mark(const char *label) {
    Thread *thread = thread_enter();
    if (!thread) return;
    Note note = note_begin(thread, NOTE_MARK, TRACE_MAX_LABEL);
    note_number(&note, ring_stamp(thread) - file_header->start_ticks);
    fold_cut();
    note_bytes(&note, label ? label : "", label ? strnlen(label, TRACE_MAX_LABEL) : 0);
    note_publish(&note);
    resident_poll_at_mark(thread);
    thread_leave(thread);
}

void record_child(enum trace_note kind, int pid, int outcome) {
    Thread *thread = config.waits ? NULL : thread_enter(); /* `seep attach` follows children */
    if (!thread) return;
    Note note = note_begin(thread, kind, 0);
    note_number(&note, pid);
    note_number(&note, ring_stamp(thread) - file_header->start_ticks);
    note_number(&note, outcome);
    note_publish(&note);
    thread_leave(thread);
}
