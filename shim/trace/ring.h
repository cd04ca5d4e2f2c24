/* A thread's ring: records and notes in pages of the trace file, where they survive any death.
 * Only the owning thread writes, and it publishes each entry with one store. */
#pragma once

#include "base/clock.h"
#include "trace/thread.h"

#include <string.h>

bool ring_open(Thread *thread);
/* What is in it stays in the file. */
void ring_close(Thread *thread);
/* Moves the ring's contents into a chunk. Returns false if recording has stopped. */
bool ring_flush(Thread *thread);
/* As ring_flush, for a caller whose event is lost if it fails. */
bool ring_make_room(Thread *thread);

INLINE TraceRecord *ring_records(const Thread *thread) { return (TraceRecord *)(thread->ring + 1); }
INLINE uint32_t ring_count(const Thread *thread) { return (uint32_t)thread->written; }

INLINE bool ring_has_room(Thread *thread) {
    return LIKELY(ring_count(thread) < thread->capacity) || ring_make_room(thread);
}

/* Stamps rise strictly within a stream, so a reader can tell what it has already seen. */
INLINE uint64_t ring_stamp_at(Thread *thread, uint64_t ticks) {
    return thread->last_ticks = ticks > thread->last_ticks ? ticks : thread->last_ticks + 1;
}

INLINE uint64_t ring_stamp(Thread *thread) { return ring_stamp_at(thread, clock_ticks()); }

/* Needs ring_has_room first. */
INLINE void ring_put(Thread *thread, unsigned op, uint64_t ticks, uintptr_t address, uint64_t size,
                     uint32_t subject) {
    ring_records(thread)[ring_count(thread)] =
        (TraceRecord){ticks, address, trace_what(ticks, address, size, op, subject), subject, 0};
    STORE(thread->ring->state, ++thread->written);
}

/* A note being written. `end` is NULL if recording has stopped; the calls then do nothing. */
typedef struct {
    Thread *thread;
    uint8_t *end;
} Note;

/* `text_size` bounds its strings and frames, and is at most 6 KiB; numbers are allowed for. */
Note note_begin(Thread *thread, enum trace_note kind, size_t text_size);
void note_publish(Note *note);

INLINE void note_number(Note *note, uint64_t value) {
    if (note->end) note->end = trace_put_number(note->end, value);
}

INLINE void note_raw(Note *note, const void *bytes, size_t size) {
    if (note->end) note->end = mempcpy(note->end, bytes, size);
}

INLINE void note_bytes(Note *note, const void *bytes, size_t size) {
    note_number(note, size);
    note_raw(note, bytes, size);
}
