#include "trace/ring.h"

#include "trace/chunk.h"
#include "trace/file.h"

#include <errno.h>

/* Most threads and processes make few calls. They never leave the small ring. */
enum { SMALL_RECORDS = 512, SMALL_NOTES = 8192, NUMBERS_SIZE = 96 };

static size_t ring_size(uint32_t records, uint32_t notes) {
    return sizeof(TraceRing) + records * sizeof(TraceRecord) + notes;
}

static bool move_to_new_ring(Thread *thread, uint32_t records, uint32_t notes) {
    TraceRing *ring = file_map_ring(thread->stream, ring_size(records, notes));
    if (!ring) return false;
    ring->state = thread->written;
    ring->notes_capacity = notes;
    STORE(ring->capacity, records);
    thread->ring = ring;
    thread->capacity = records;
    return true;
}

bool ring_open(Thread *thread) {
    if (!move_to_new_ring(thread, SMALL_RECORDS, SMALL_NOTES)) return false;
    thread->small_ring = thread->ring;
    FETCH_ADD(file_header->streams, 1);
    return true;
}

void ring_close(Thread *thread) {
    if (thread->ring != thread->small_ring)
        sys(munmap, thread->ring, ring_size(TRACE_MAX_RECORDS, TRACE_MAX_NOTES));
    if (thread->small_ring) sys(munmap, thread->small_ring, ring_size(SMALL_RECORDS, SMALL_NOTES));
    thread->ring = thread->small_ring = NULL;
    chunk_free_scratch(thread);
}

static uint8_t *ring_notes(const Thread *thread) {
    return (uint8_t *)(ring_records(thread) + thread->ring->capacity);
}

bool ring_flush(Thread *thread) {
    TraceRing *ring = thread->ring;
    int saved = errno;
    bool written =
        thread->capacity && chunk_write(thread, ring_notes(thread), (uint16_t)ring->notes_state);
    errno = saved;
    if (!written) {
        thread->capacity = 0;
        return false;
    }
    /* Until this store a reader takes the ring and ignores the chunk. */
    thread->written = ((thread->written >> 32) + 1) << 32;
    STORE(ring->state, thread->written);
    STORE(ring->notes_state, 0);
    thread->balance = thread->high = thread->high_slot = 0;
    return true;
}

SLOW_PATH bool ring_make_room(Thread *thread) {
    if (!ring_flush(thread)) {
        thread->ring->lost_events++;
        return false;
    }
    if (thread->capacity < TRACE_MAX_RECORDS) {
        WITHOUT_SIGNALS;
        move_to_new_ring(thread, TRACE_MAX_RECORDS, TRACE_MAX_NOTES);
    }
    return true;
}

Note note_begin(Thread *thread, enum trace_note kind, size_t text_size) {
    size_t needed = (uint16_t)thread->ring->notes_state + text_size + NUMBERS_SIZE;
    if (!thread->capacity || (needed > thread->ring->notes_capacity && !ring_make_room(thread)))
        return (Note){thread, NULL};
    uint8_t *start = ring_notes(thread) + (uint16_t)thread->ring->notes_state;
    *start = kind;
    return (Note){thread, start + 1};
}

void note_publish(Note *note) {
    if (!note->end) return;
    TraceRing *ring = note->thread->ring;
    const uint8_t *notes = ring_notes(note->thread), *start = notes + (uint16_t)ring->notes_state;
    uint64_t sum = trace_notes_checksum(ring->notes_state >> 32, start, note->end - start);
    STORE(ring->notes_state,
          sum << 32 | (note->thread->written >> 16 & 0xffff0000) | (note->end - notes));
}
