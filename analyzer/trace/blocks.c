#include "trace/blocks.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_BODY = 2 * (TRACE_MAX_EVENTS + TRACE_MAX_NOTES), RING_TRIES = 50 };

static bool read_at(const Image *image, void *out, size_t size, uint64_t offset) {
    return pread(image->file, out, size, (off_t)offset) == (ssize_t)size;
}

static bool is_block(const TraceBlock *block) {
    return (block->kind == BLOCK_CHUNK || block->kind == BLOCK_RING) &&
           block->checksum == trace_block_checksum(block) && block->stream < TRACE_MAX_STREAMS &&
           (uint64_t)block->first_size + block->second_size <= MAX_BODY &&
           block->sequence < UINT32_MAX;
}

/* The offset of the first block that starts in [offset, end), or `end`. */
static uint64_t find_block(const Image *image, uint64_t offset, uint64_t end, TraceBlock *block) {
    if (read_at(image, block, sizeof *block, offset) && is_block(block)) return offset;
    uint8_t window[1 << 14];
    while (offset < end) {
        off_t data = lseek(image->file, (off_t)offset, SEEK_DATA); /* a hole can be terabytes */
        if (data >= 0 && (offset = data) >= end) break;
        ssize_t size = pread(image->file, window, sizeof window, (off_t)offset);
        if (size < (ssize_t)sizeof *block) break;
        size_t starts = MIN(size - sizeof *block + 1, end - offset);
        for (uint8_t *at = window; (at = memchr(at, BLOCK_CHUNK & 0xff, window + starts - at));
             at++) {
            memcpy(block, at, sizeof *block);
            if (is_block(block)) return offset + (at - window);
        }
        offset += starts;
    }
    return end;
}

Stream *image_stream(Image *image, uint32_t number) {
    if (number >= image->streams->len) g_ptr_array_set_size(image->streams, (int)number + 1);
    Stream **stream = (Stream **)&image->streams->pdata[number];
    if (!*stream) {
        *stream = g_new(Stream, 1);
        **stream =
            (Stream){.chunks = ARRAY_OF(Chunk), .marks = ARRAY_OF(uint64_t), .mark_stride = 1};
    }
    return *stream;
}

static guint chunk_index(const Stream *stream, uint32_t sequence) {
    guint low = 0, high = stream->chunks->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (AT(Chunk, stream->chunks, middle).sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Chunk *stream_chunk(const Stream *stream, uint32_t sequence) {
    guint index = chunk_index(stream, sequence);
    const Chunk *chunk = index < stream->chunks->len ? &AT(Chunk, stream->chunks, index) : NULL;
    return chunk && (!stream->has_ring || chunk->sequence < stream->ring_sequence) ? chunk : NULL;
}

static void add_block(Image *image, const TraceBlock *block, uint64_t body) {
    Stream *stream = image_stream(image, block->stream);
    guint index = chunk_index(stream, block->sequence);
    if (block->kind == BLOCK_RING) {
        TraceRing ring;
        uint64_t start = body + block->first_size;
        /* A stream moves once, to a larger ring. That ring counts when its capacity is set. */
        if (start > stream->ring_offset && read_at(image, &ring, sizeof ring, start) &&
            ring.capacity) {
            stream->ring_offset = start;
            stream->ring_size = block->second_size;
        } else if (image->running && start > stream->ring_offset) {
            APPEND(Extent, image->holes, body - sizeof *block, body);
        }
    } else if (block->sequence >= stream->first_sequence &&
               (index == stream->chunks->len ||
                AT(Chunk, stream->chunks, index).sequence != block->sequence)) {
        Chunk chunk = {body, block->sequence, block->first_size, block->second_size,
                       block->body_checksum};
        g_array_insert_val(stream->chunks, index, chunk);
    }
}

/* Returns where the last block ends. A thread may have claimed a range and not yet written it. */
static uint64_t scan(Image *image, uint64_t offset, uint64_t end) {
    while (offset < end) {
        TraceBlock block;
        uint64_t found = find_block(image, offset, end, &block);
        if (found == end) break;
        if (found > offset && image->running) APPEND(Extent, image->holes, offset, found);
        add_block(image, &block, found + sizeof block);
        offset = found + sizeof block + block.first_size + block.second_size;
    }
    return offset;
}

/* Only what lies between the dropped ranges is ever scanned. */
static void start_scanning(Image *image) {
    image->scanned = TRACE_HEADER_SIZE;
    if (image->header.is_dense) g_array_set_size(image->dropped, 0);
    FOR_EACH_VALUE (Extent, dropped, image->dropped) {
        APPEND(Extent, image->holes, image->scanned, dropped->start);
        image->scanned = dropped->end;
    }
}

static void scan_new(Image *image) {
    struct stat status;
    if (fstat(image->file, &status) == 0) image->size = status.st_size;
    g_autoptr(GArray) holes = image->holes;
    image->holes = ARRAY_OF(Extent);
    FOR_EACH_VALUE (Extent, hole, holes) {
        uint64_t filled = scan(image, hole->start, hole->end);
        if (filled < hole->end && image->running) APPEND(Extent, image->holes, filled, hole->end);
    }
    image->scanned = scan(image, image->scanned, image->size);
}

static bool record_is_intact(const TraceRecord *record) {
    unsigned op = record->what & OP_MASK;
    return op >= OP_ACQUIRE && op <= OP_REMAP_TO &&
           (record->what & ~(uint64_t)OP_CREST) == trace_what(record->ticks, record->address,
                                                              record->what >> 16, op,
                                                              record->subject) &&
           (!record->lifetime || record->lifetime == trace_lifetime(record->lifetime >> 8));
}

/* Returns false if the ring is damaged, or was flushed while it was being copied. */
static bool copy_ring(Image *image, Stream *stream) {
    TraceRing ring, after;
    stream->ring_count = stream->ring_notes_size = 0;
    if (!read_at(image, &ring, sizeof ring, stream->ring_offset)) return false;
    uint32_t sequence = ring.state >> 32, count = ring.state;
    uint32_t notes_size =
        (uint16_t)(ring.notes_state >> 16) == (uint16_t)sequence ? (uint16_t)ring.notes_state : 0;
    uint64_t records = stream->ring_offset + sizeof ring,
             notes = records + ring.capacity * sizeof(TraceRecord);
    if (count > ring.capacity || ring.capacity > TRACE_MAX_RECORDS ||
        notes_size > TRACE_MAX_NOTES ||
        notes + notes_size > stream->ring_offset + stream->ring_size)
        return false;
    stream->has_ring = true;
    stream->ring_sequence = sequence;
    stream->lost_events = ring.lost_events;

    stream->ring_records = g_renew(TraceRecord, stream->ring_records, count);
    stream->ring_notes = g_renew(uint8_t, stream->ring_notes, notes_size);
    ssize_t got =
        pread(image->file, stream->ring_records, count * sizeof(TraceRecord), (off_t)records);
    bool has_notes = read_at(image, stream->ring_notes, notes_size, notes) &&
                     (!notes_size || trace_notes_checksum(0, stream->ring_notes, notes_size) ==
                                         ring.notes_state >> 32);
    if (!read_at(image, &after, sizeof after, stream->ring_offset) || after.state >> 32 != sequence)
        return false;
    stream->ring_notes_size = has_notes ? notes_size : 0;
    while ((ssize_t)((stream->ring_count + 1) * sizeof(TraceRecord)) <= got &&
           record_is_intact(&stream->ring_records[stream->ring_count]))
        stream->ring_count++;
    return has_notes && stream->ring_count == count;
}

static void check_sequence(Image *image, const Stream *stream) {
    guint count = stream->chunks->len;
    guint unfolded =
        chunk_index(stream, stream->ring_sequence) - chunk_index(stream, stream->first_sequence);
    if (!stream->has_ring || stream->first_sequence + unfolded != stream->ring_sequence ||
        (count && AT(Chunk, stream->chunks, count - 1).sequence > stream->ring_sequence))
        image_damaged(image,
                      image->size < image->header.end ? "it is cut short" : "blocks are missing");
}

void blocks_refresh(Image *image) {
    if (!image->scanned) start_scanning(image);
    scan_new(image);
    uint32_t rings = 0;
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream || !stream->ring_offset) continue;
        rings++;
        int tries = image->running ? RING_TRIES : 1;
        while (tries && !copy_ring(image, stream)) tries--;
        if (!tries && !image->running)
            image_damaged(image, image->size < image->header.end ? "it is cut short"
                                                                 : "a ring is damaged");
        if (stream->ring_count) {
            uint64_t last = stream->ring_records[stream->ring_count - 1].ticks;
            if (last > image->header.start_ticks)
                image_saw_call(image, last - image->header.start_ticks);
        }
    }
    if (image->running) {
        scan_new(image); /* for chunks that were flushed before their ring was copied */
        return;
    }
    if (rings < image->header.streams || image->size < TRACE_HEADER_SIZE)
        image_damaged(image, "it is cut short");
    FOR_EACH (Stream, stream, image->streams)
        if (stream && (stream->has_ring || stream->chunks->len)) check_sequence(image, stream);
}

static int by_start(const void *a, const void *b) {
    return COMPARE(((Extent *)a)->start, ((Extent *)b)->start);
}

void blocks_drop_compacted(Image *image) {
    g_autoptr(GArray) pieces = image->dropped;
    FOR_EACH (Stream, stream, image->streams) {
        guint count = stream ? chunk_index(stream, stream->first_sequence) : 0;
        for (guint i = 0; i < count; i++) {
            const Chunk *chunk = &AT(Chunk, stream->chunks, i);
            APPEND(Extent, pieces, chunk->offset - sizeof(TraceBlock),
                   chunk->offset + chunk->notes_size + chunk->events_size);
        }
        if (count) g_array_remove_range(stream->chunks, 0, count);
    }
    g_array_sort(pieces, by_start);
    GArray *joined = image->dropped = ARRAY_OF(Extent);
    FOR_EACH_VALUE (Extent, piece, pieces) {
        Extent *last = joined->len ? &AT(Extent, joined, joined->len - 1) : NULL;
        if (last && last->end >= piece->start)
            last->end = MAX(last->end, piece->end);
        else
            g_array_append_val(joined, *piece);
    }
}

size_t image_unpack(Image *image, const Chunk *chunk, bool events, uint8_t *out, size_t capacity) {
    size_t part = events ? chunk->events_size : chunk->notes_size,
           whole = (size_t)chunk->notes_size + chunk->events_size;
    if (!part) return 0;
    g_autofree uint8_t *body = g_malloc(whole);
    if (!image->decompressor) image->decompressor = ZSTD_createDCtx();
    bool intact = read_at(image, body, whole, chunk->offset) &&
                  checksums_agree(chunk->checksum, trace_checksum(body, whole));
    size_t size = intact ? ZSTD_decompressDCtx(image->decompressor, out, capacity,
                                               body + (events ? chunk->notes_size : 0), part)
                         : 0;
    if (size && !ZSTD_isError(size)) return size;
    image_damaged(image,
                  chunk->offset + whole > image->size ? "it is cut short" : "a chunk is damaged");
    return 0;
}
