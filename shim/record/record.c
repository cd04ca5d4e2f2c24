#include "record/record.h"

#include "record/domains.h"
#include "record/file.h"
#include "record/fold.h"
#include "record/resident.h"
#include "record/sample.h"
#include "stack/site.h"

static SLOW_PATH bool sampled(Thread *thread, void *block, size_t size) {
    if (!sample_take(thread, size)) return false;
    sample_watch(block);
    return true;
}

void record_heap_acquire(void *block, size_t size, enum trace_call call, void *frame) {
    Thread *thread = LIKELY(block) ? thread_enter() : NULL;
    if (UNLIKELY(!thread)) return;
    if (!sampling || sampled(thread, block, size)) {
        uint32_t site = site_here(thread, ORIGIN(DOMAIN_HEAP, call, -1), frame);
        if (ring_has_room(thread)) {
            ring_put(thread, OP_ACQUIRE, ring_stamp(thread), (uintptr_t)block, size, site);
            fold_acquired(thread, (uintptr_t)block, size);
            resident_poll(thread, true);
        }
    }
    thread_leave(thread);
}

static SLOW_PATH void release_unpaired(Thread *thread, uintptr_t address, enum trace_op op) {
    if (!ring_has_room(thread)) return;
    if (LOAD(folding.shared)) clock_fence();
    uint64_t ticks = ring_stamp(thread);
    fold_unpaired(thread, address, ticks);
    ring_put(thread, op, ticks, address, 0, DOMAIN_HEAP);
}

void record_heap_release(void *block) {
    if (sampling && !sample_forget(block)) return;
    Thread *thread = thread_enter();
    if (UNLIKELY(!thread)) return;
    if (!fold_pair(thread, (uintptr_t)block))
        release_unpaired(thread, (uintptr_t)block, OP_RELEASE);
    thread_leave(thread);
}

HeapMove record_heap_move(void *block, size_t new_size) {
    HeapMove move = {.block = block};
    if (!block || sample_skips_release(block) || (sampling && !sample_forget(block))) return move;
    Thread *thread = thread_enter();
    if (!thread) return move;
    move.recorded = true;
    move.paired = fold_find(thread, (uintptr_t)block);
    if (!fold_pair(thread, (uintptr_t)block)) {
        move.paired = NULL;
        /* An OP_MOVE needs an acquire that is sure to follow. */
        release_unpaired(thread, (uintptr_t)block, sampling || !new_size ? OP_RELEASE : OP_MOVE);
    }
    thread_leave(thread);
    return move;
}

void record_heap_undo(const HeapMove *move) {
    if (!move->recorded) return;
    if (sampling) sample_watch(move->block);
    Thread *thread = thread_enter();
    if (!thread) return;
    if (move->paired && move->paired->address == (uintptr_t)move->block)
        STORE(move->paired->lifetime, 0);
    else if (ring_has_room(thread))
        ring_put(thread, OP_UNDO, ring_stamp(thread), (uintptr_t)move->block, 0, DOMAIN_HEAP);
    ring_flush(thread); /* starts the balance again, which is now short of this block */
    thread_leave(thread);
}

static void record_event(enum trace_op op, uint64_t ticks, uintptr_t key, size_t size,
                         uint32_t origin, void *frame) {
    Thread *thread = thread_enter();
    if (!thread) return;
    uint32_t subject = frame ? site_here(thread, origin, frame) : origin;
    if (ring_has_room(thread)) {
        clock_fence();
        ring_put(thread, op, ticks ? ring_stamp_at(thread, ticks) : ring_stamp(thread), key,
                 size < TRACE_MAX_SIZE ? size : TRACE_MAX_SIZE, subject);
        if (frame) resident_poll(thread, false);
    }
    thread_leave(thread);
}

int record_domain(const char *prefix, const char *name) {
    static int warned;
    int domain = domain_number(prefix, name);
    if (domain < 0 && SWAP_IF(warned, 0, 1))
        record_warning("more than 254 pools and GPU domains; the later ones are not recorded");
    return domain;
}

void record_acquire(uint32_t origin, uintptr_t key, size_t size, void *frame) {
    record_event(OP_ACQUIRE, 0, key, size, origin, frame);
}

void record_release(int domain, uintptr_t key) {
    record_event(OP_RELEASE, 0, key, 0, domain, NULL);
}

void record_undo(int domain, uintptr_t key) { record_event(OP_UNDO, 0, key, 0, domain, NULL); }

void record_range(enum trace_op op, uint64_t ticks, const void *start, size_t length,
                  enum trace_call call, void *frame) {
    size_t page = sys_page_size();
    record_event(op, ticks, (uintptr_t)start, (length + page - 1) & -page,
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
    resident_poll(thread, false);
    thread_leave(thread);
}

void record_warning(const char *text) {
    sys_warn("warning", text);
    Thread *thread = thread_enter();
    if (!thread) return;
    size_t size = strnlen(text, 1024);
    Note note = note_begin(thread, NOTE_WARNING, size);
    note_bytes(&note, text, size);
    note_publish(&note);
    thread_leave(thread);
}

void record_child(enum trace_note kind, int pid, int outcome) {
    Thread *thread = thread_enter();
    if (!thread) return;
    Note note = note_begin(thread, kind, 0);
    note_number(&note, pid);
    note_number(&note, ring_stamp(thread) - file_header->start_ticks);
    note_number(&note, outcome);
    note_publish(&note);
    thread_leave(thread);
}
