#include "record/chunk.h"

#include "record/file.h"
#include "record/ring.h"

#include <errno.h>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

/* Varints hold few repeats, so the search for them is hurried; Huffman coding does the rest. */
enum { LEVEL = -30, TALLIES = 1024, WINDOW_BITS = 15, HASH_BITS = 11, WORKSPACE = 256 << 10 };

typedef struct {
    uint32_t site, calls;
    uint64_t bytes;
} Tally;

/* Mapped at a thread's first flush. Only the pages that a flush touches become resident. */
typedef struct Scratch {
    ZSTD_CCtx *compressor;
    Tally tallies[TALLIES];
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
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setParameter(scratch->compressor, ZSTD_c_hashLog, HASH_BITS);
    return scratch;
}

static uint8_t *put_tally(uint8_t *out, const Tally *tally) {
    *out++ = OP_TALLY;
    out = trace_put_number(out, tally->site);
    out = trace_put_number(out, tally->calls);
    return trace_put_number(out, tally->bytes);
}

/* Tallies each block that was freed before the next crest, and lists the other records, last
 * first. A block that was live at a crest stays, so that no peak is hidden. */
static uint8_t *fold(const Thread *thread, Scratch *scratch, uint32_t *kept_count) {
    const TraceRecord *records = ring_records(thread);
    uint8_t *out = scratch->events;
    uint64_t next_crest = UINT64_MAX;
    uint32_t kept = 0;
    for (uint32_t slot = ring_count(thread); slot--;) {
        const TraceRecord *record = &records[slot];
        if (record->what & OP_CREST) next_crest = record->ticks;
        if (!record->lifetime || record->ticks + (record->lifetime >> 8) > next_crest) {
            scratch->kept[kept++] = slot;
            continue;
        }
        Tally *tally = &scratch->tallies[(record->subject * TRACE_MIXER) >> 54];
        if (tally->site != record->subject) {
            if (tally->calls) out = put_tally(out, tally);
            *tally = (Tally){.site = record->subject};
        }
        tally->calls++;
        tally->bytes += record->what >> 16;
    }
    for (Tally *tally = scratch->tallies; tally < scratch->tallies + TALLIES; tally++) {
        if (tally->calls) out = put_tally(out, tally);
        tally->bytes = tally->calls = 0;
    }
    *kept_count = kept;
    return out;
}

static uint8_t *encode(const Thread *thread, const Scratch *scratch, uint32_t kept, uint8_t *out) {
    uint64_t ticks = file_header->start_ticks, address = 0;
    while (kept--) {
        const TraceRecord *record = &ring_records(thread)[scratch->kept[kept]];
        unsigned op = record->lifetime ? OP_BRIEF : record->what & OP_MASK;
        *out++ = op;
        out = trace_put_number(out, record->ticks - ticks);
        ticks = record->ticks;
        out = trace_put_number(out, record->subject);
        if (op == OP_BRIEF) {
            out = trace_put_number(out, record->lifetime >> 8);
        } else {
            uint64_t step = record->address - address;
            out = trace_put_number(out, step << 1 ^ -(step >> 63));
            address = record->address;
        }
        if (op < OP_RELEASE || op > OP_UNDO) out = trace_put_number(out, record->what >> 16);
    }
    return out;
}

static bool compress(Scratch *scratch, size_t at, const uint8_t *bytes, size_t size,
                     uint32_t *packed) {
    size_t result = size ? ZSTD_compress2(scratch->compressor, scratch->body + at,
                                          sizeof scratch->body - at, bytes, size)
                         : 0;
    *packed = result;
    return !ZSTD_isError(result);
}

bool chunk_write(Thread *thread, const uint8_t *notes, size_t notes_size) {
    if (!thread->scratch) thread->scratch = new_scratch();
    Scratch *scratch = thread->scratch;
    if (!scratch) {
        file_stop(ENOMEM);
        return false;
    }
    if (thread->high_slot) ring_records(thread)[thread->high_slot - 1].what |= OP_CREST;
    uint32_t kept;
    uint8_t *end = fold(thread, scratch, &kept);
    end = encode(thread, scratch, kept, end);

    TraceBlock *block = &scratch->block;
    *block = (TraceBlock){
        .kind = BLOCK_CHUNK, .stream = thread->stream, .sequence = thread->written >> 32};
    if (!compress(scratch, 0, notes, notes_size, &block->first_size) ||
        !compress(scratch, block->first_size, scratch->events, end - scratch->events,
                  &block->second_size)) {
        file_stop(ENOMEM);
        return false;
    }
    size_t size = (size_t)block->first_size + block->second_size;
    block->body_checksum = trace_checksum(scratch->body, size);
    block->checksum = trace_block_checksum(block);
    return file_append(block, sizeof *block + size);
}
