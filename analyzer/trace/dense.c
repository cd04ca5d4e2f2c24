#include "trace/dense.h"

#include "trace/refresh.h"

#include <string.h>
#include <unistd.h>

static void put_block(GString *out, TraceBlock block) {
    block.checksum = trace_block_checksum(&block);
    g_string_append_len(out, (char *)&block, sizeof block);
}

static bool put_chunk(GString *out, const Image *image, const Chunk *chunk) {
    size_t start = out->len, size = sizeof(TraceBlock) + chunk->notes_size + chunk->events_size;
    g_string_set_size(out, start + size);
    return pread(image->file, out->str + start, size,
                 (off_t)(chunk->offset - sizeof(TraceBlock))) == (ssize_t)size;
}

/* The ring is made just large enough. One with no capacity would not count. */
static void put_ring(GString *out, const Image *image, uint32_t number) {
    const Stream *stream = image->streams->pdata[number];
    uint64_t count = image->is_all_compacted ? 0 : stream->ring_count,
             notes_size = image->is_all_compacted ? 0 : stream->ring_notes_size,
             checksum = trace_notes_checksum(0, stream->ring_notes, notes_size);
    TraceRing ring = {(uint64_t)stream->ring_sequence << 32 | count,
                      checksum << 32 | (stream->ring_sequence & 0xffff) << 16 | notes_size,
                      stream->lost_events, MAX(count, 1), notes_size};
    size_t records_size = ring.capacity * sizeof(TraceRecord);
    put_block(out, (TraceBlock){BLOCK_RING, number,
                                .second_size = sizeof ring + records_size + notes_size});
    g_string_append_len(out, (char *)&ring, sizeof ring);
    g_string_append_len(out, (char *)(count ? stream->ring_records : &(TraceRecord){0}),
                        (gssize)records_size);
    g_string_append_len(out, (char *)stream->ring_notes, (gssize)notes_size);
}

GString *dense_copy(Image *image) {
    image_refresh(image);
    g_autoptr(GString) out = g_string_set_size(g_string_new(NULL), TRACE_HEADER_SIZE);
    bool is_whole = !image->running && !image->damage;
    for (uint32_t number = 0; is_whole && number < image->streams->len; number++) {
        const Stream *stream = image->streams->pdata[number];
        if (!stream || !stream->has_ring) continue;
        FOR_EACH_VALUE (Chunk, chunk, stream->chunks) is_whole &= put_chunk(out, image, chunk);
        put_ring(out, image, number);
    }
    image_rest(image);
    TraceHeader header = image->header;
    header.end = out->len, header.is_dense = true;
    memset(out->str, 0, TRACE_HEADER_SIZE);
    memcpy(out->str, &header, sizeof header);
    return is_whole ? g_steal_pointer(&out) : NULL;
}
