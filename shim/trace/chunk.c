#include "trace/chunk.h"

#include "trace/file.h"
#include "trace/ring.h"

#include <errno.h>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

/* Events hold few long repeats, so zstd barely searches them; Huffman coding does the rest. */
enum { NOTES_LEVEL = -5, EVENTS_LEVEL = -1000 };
#define LAST_SEQUENCE (UINT32_MAX - 1)
enum { WINDOW_BITS = 15, HASH_BITS = 11, WORKSPACE = 256 << 10 };

typedef struct {
    uint32_t site, calls, bytes; /* folded blocks are small */
} Tally;

/* Mapped at a thread's first flush. Only the pages that a flush touches become resident. */
typedef struct Scratch {
    ZSTD_CCtx *compressor;
    Tally tallies[TRACE_MAX_RECORDS];
    uint16_t tally_of[TRACE_MAX_RECORDS]; /* by the site's low bits */
    uint16_t kept[TRACE_MAX_RECORDS];
    uint8_t events[TRACE_MAX_EVENTS];
    TraceBlock block;
    uint8_t body[ZSTD_COMPRESSBOUND(TRACE_MAX_EVENTS) + ZSTD_COMPRESSBOUND(TRACE_MAX_NOTES)];
    _Alignas(64) uint8_t workspace[WORKSPACE];
} Scratch;

static Scratch *new_scratch(void) {
    Scratch *scratch = sys_image_memory(sizeof *scratch);
    if (!scratch) return NULL;
    scratch->compressor = ZSTD_initStaticCCtx(scratch->workspace, WORKSPACE);
    enum { ALWAYS = 1 }; /* zstd renamed this value in 1.5.1 */
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_literalCompressionMode, ALWAYS);
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_hashLog, HASH_BITS);
    return scratch;
}

void chunk_free_scratch(Thread *thread) {
    if (thread->scratch) sys_free_image_memory(thread->scratch, sizeof(Scratch));
    thread->scratch = NULL;
}

/* Lengths are as good as random, so no branch depends on them. It writes up to 8 bytes past the
 * end. */
INLINE uint8_t *put_event(uint8_t *start, unsigned op, const uint64_t fields[FIELD_COUNT]) {
    uint8_t *out = start + sizeof(uint16_t);
    uint16_t head = op;
#pragma GCC unroll 4
    for (int i = 0; i < FIELD_COUNT; i++) {
        unsigned length = ((63 ^ __builtin_clzll(2 * fields[i] + 1)) + 7) / 8;
        if (UNLIKELY(fields[i] >> 48)) length = 7;
        memcpy(out, &fields[i], sizeof *fields);
        out += length;
        if (UNLIKELY(fields[i] >> 48)) out++;
        head |= length << (4 + 3 * i);
    }
    memcpy(start, &head, sizeof head);
    return out;
}

INLINE void tally(Scratch *scratch, uint32_t *used, const TraceRecord *record) {
    /* A stale index points past `used`, or at another site. */
    uint16_t *place = &scratch->tally_of[record->subject % COUNT(scratch->tally_of)];
    Tally *tally = &scratch->tallies[*place];
    if (UNLIKELY(*place >= *used || tally->site != record->subject)) {
        *place = (*used)++;
        *(tally = &scratch->tallies[*place]) = (Tally){.site = record->subject};
    }
    tally->calls++;
    tally->bytes += record->what >> 16;
}

/* Tallies each block that was freed before the next crest, and lists the other records, last
 * first. A block that was live at a crest is kept, so that no peak is hidden. So is one that may
 * follow an OP_MOVE, because it is what ends the move. */
static uint8_t *put_folded(const Thread *thread, Scratch *scratch, uint32_t *kept_count) {
    const TraceRecord *records = ring_records(thread);
    uint64_t next_crest = UINT64_MAX;
    uint32_t kept = 0, used = 0;
    for (uint32_t slot = ring_count(thread); slot--;) {
        const TraceRecord *record = &records[slot];
        if (UNLIKELY(record->what & OP_CREST)) next_crest = record->ticks;
        if (record->lifetime && record->ticks + (record->lifetime >> 8) <= next_crest && slot &&
            (record[-1].what & OP_MASK) != OP_MOVE)
            tally(scratch, &used, record);
        else
            scratch->kept[kept++] = slot;
    }
    *kept_count = kept;
    uint8_t *out = scratch->events;
    for (const Tally *sum = scratch->tallies; sum < scratch->tallies + used; sum++)
        out = put_event(out, OP_TALLY, (uint64_t[]){0, sum->site, sum->calls, sum->bytes});
    return out;
}

static uint8_t *put_kept(const Thread *thread, const Scratch *scratch, uint32_t count,
                         uint8_t *out) {
    const TraceRecord *records = ring_records(thread);
    uint64_t ticks = file_header->start_ticks, address = 0;
    while (count--) {
        TraceRecord record = records[scratch->kept[count]];
        uint64_t step = record.address - address, brief = -(uint64_t)(record.lifetime != 0);
        uint64_t place = ((step << 1 ^ -(step >> 63)) & ~brief) | record.lifetime >> 8;
        out =
            put_event(out, (record.what & OP_MASK) + ((OP_BRIEF - OP_ACQUIRE) & brief),
                      (uint64_t[]){record.ticks - ticks, record.subject, place, record.what >> 16});
        ticks = record.ticks;
        address += step & ~brief;
    }
    return out;
}

static bool compress(Scratch *scratch, int level, size_t at, const uint8_t *bytes, size_t size,
                     uint32_t *packed) {
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_compressionLevel, level);
    size_t result = size ? ZSTD_compress2(scratch->compressor, scratch->body + at,
                                          sizeof scratch->body - at, bytes, size)
                         : 0;
    *packed = result;
    return !ZSTD_isError(result);
}

bool chunk_write(Thread *thread, const uint8_t *notes, size_t notes_size) {
    if (!thread->scratch) thread->scratch = new_scratch();
    Scratch *scratch = thread->scratch;
    if (!scratch || thread->written >> 32 == LAST_SEQUENCE) {
        file_stop(scratch ? EFBIG : ENOMEM);
        return false;
    }
    if (thread->high_slot) ring_records(thread)[thread->high_slot - 1].what |= OP_CREST;
    uint32_t kept;
    uint8_t *end = put_folded(thread, scratch, &kept);
    end = put_kept(thread, scratch, kept, end);

    TraceBlock *block = &scratch->block;
    *block = (TraceBlock){
        .kind = BLOCK_CHUNK, .stream = thread->stream, .sequence = thread->written >> 32};
    if (!compress(scratch, NOTES_LEVEL, 0, notes, notes_size, &block->first_size) ||
        !compress(scratch, EVENTS_LEVEL, block->first_size, scratch->events, end - scratch->events,
                  &block->second_size)) {
        file_stop(ENOMEM);
        return false;
    }
    size_t size = (size_t)block->first_size + block->second_size;
    block->body_checksum = trace_checksum(scratch->body, size);
    block->checksum = trace_block_checksum(block);
    return file_append(block, sizeof *block + size);
}
