#include "read/events.h"

#include "read/cursor.h"

#include <string.h>

typedef struct {
    uint64_t *taken;
    guint count, tally_count, open_count;
    Event events[2 * TRACE_MAX_RECORDS];
    Event tallies[TRACE_MAX_RECORDS];
    Event open[TRACE_MAX_RECORDS]; /* the ends of paired blocks still to come: a heap by time */
    uint8_t bytes[TRACE_MAX_EVENTS];
} Decoder;

static Decoder *start_decoding(uint64_t *taken) {
    static GPrivate key = G_PRIVATE_INIT(g_free);
    Decoder *decoder = g_private_get(&key);
    if (!decoder) g_private_set(&key, decoder = g_new(Decoder, 1));
    decoder->taken = taken;
    decoder->count = decoder->tally_count = decoder->open_count = 0;
    return decoder;
}

static void open_block(Decoder *decoder, Event end) {
    guint at = decoder->open_count++;
    for (; at && decoder->open[(at - 1) / 2].ticks > end.ticks; at = (at - 1) / 2)
        decoder->open[at] = decoder->open[(at - 1) / 2];
    decoder->open[at] = end;
}

static void close_blocks(Decoder *decoder, uint64_t until) {
    Event *open = decoder->open;
    while (decoder->open_count && open[0].ticks <= until) {
        decoder->events[decoder->count++] = open[0];
        Event last = open[--decoder->open_count];
        guint at = 0, child;
        for (; (child = 2 * at + 1) < decoder->open_count; at = child) {
            child += child + 1 < decoder->open_count && open[child + 1].ticks < open[child].ticks;
            if (open[child].ticks >= last.ticks) break;
            open[at] = open[child];
        }
        open[at] = last;
    }
}

static void add(Decoder *decoder, Event event, uint64_t lifetime) {
    if (event.ticks <= *decoder->taken) return;
    *decoder->taken = event.ticks;
    close_blocks(decoder, event.ticks);
    decoder->events[decoder->count++] = event;
    if (event.op == OP_BRIEF)
        open_block(decoder,
                   (Event){event.ticks + lifetime, 0, event.size, event.subject, OP_BRIEF_END});
}

static void finish(Decoder *decoder, GArray *events) {
    close_blocks(decoder, UINT64_MAX);
    uint64_t last = decoder->count ? decoder->events[decoder->count - 1].ticks : *decoder->taken;
    for (guint i = 0; i < decoder->tally_count; i++) decoder->tallies[i].ticks = last;
    g_array_set_size(events, 0);
    g_array_append_vals(events, decoder->events, decoder->count);
    g_array_append_vals(events, decoder->tallies, decoder->tally_count);
}

void events_from_chunk(Image *image, const Chunk *chunk, uint64_t *taken, GArray *events) {
    Decoder *decoder = start_decoding(taken);
    Cursor in = cursor_over(
        decoder->bytes, image_unpack(image, chunk, true, decoder->bytes, sizeof decoder->bytes));
    uint64_t ticks = 0, address = 0;
    for (int entries = 0; cursor_more(&in) && entries < TRACE_MAX_RECORDS; entries++) {
        Event event = {.op = cursor_below(&in, OP_TALLY + 1)};
        uint64_t lifetime = 0;
        if (event.op != OP_TALLY) event.ticks = ticks += cursor_below(&in, UINT64_C(1) << 62);
        event.subject = cursor_below(&in, TRACE_MAX_IDS);
        if (event.op == OP_TALLY)
            event.address = cursor_below(&in, TRACE_MAX_RECORDS + 1);
        else if (event.op == OP_BRIEF)
            lifetime = cursor_below(&in, 1 << 24);
        else
            event.address = address += cursor_step(&in);
        if (event.op < OP_RELEASE || event.op > OP_UNDO)
            event.size = cursor_below(&in, TRACE_MAX_SIZE + 1);
        if (in.overran) break;
        if (event.op == OP_TALLY)
            decoder->tallies[decoder->tally_count++] = event;
        else
            add(decoder, event, lifetime);
    }
    if (in.overran || in.at != in.end) image_damaged(image, "it holds a malformed event");
    finish(decoder, events);
}

void events_from_ring(Image *image, const Stream *stream, uint64_t until, uint64_t *taken,
                      GArray *events) {
    Decoder *decoder = start_decoding(taken);
    for (uint32_t i = 0; i < stream->ring_count; i++) {
        const TraceRecord *record = &stream->ring_records[i];
        uint64_t ticks = record->ticks - image->header.start_ticks;
        if (ticks > until) break;
        add(decoder,
            (Event){ticks, record->address, record->what >> 16, record->subject % TRACE_MAX_IDS,
                    record->lifetime ? OP_BRIEF : record->what & OP_MASK},
            record->lifetime >> 8);
    }
    finish(decoder, events);
}
