#include "trace/events.h"

#include "base/cursor.h"
#include "trace/blocks.h"

#include <string.h>

typedef struct {
    uint64_t *taken;
    guint count, tally_count, open_count;
    Event events[2 * TRACE_MAX_RECORDS];
    Event tallies[TRACE_MAX_RECORDS];
    Event open[TRACE_MAX_RECORDS]; /* the ends of paired blocks still to come: a heap by time */
    uint8_t bytes[TRACE_MAX_EVENTS + 2 + 8 * FIELD_COUNT]; /* room for a cut event to be read */
} Decoder;

static Decoder *start_decoding(uint64_t *taken) {
    static GPrivate key = G_PRIVATE_INIT(g_free);
    Decoder *decoder = g_private_get(&key);
    if (!decoder) g_private_set(&key, decoder = g_new0(Decoder, 1));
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

static inline void add(Decoder *decoder, Event event, uint64_t lifetime) {
    if (event.ticks <= *decoder->taken) return;
    *decoder->taken = event.ticks;
    if (decoder->open_count) close_blocks(decoder, event.ticks);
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
    if (decoder->count)
        APPEND(Event, events, .ticks = decoder->events[0].ticks, .op = OP_NEXT_CHUNK);
    g_array_append_vals(events, decoder->events, decoder->count);
    g_array_append_vals(events, decoder->tallies, decoder->tally_count);
}

/* Returns the op, or 0 if the event is cut short. */
static unsigned read_fields(Cursor *in, uint64_t fields[FIELD_COUNT]) {
    uint16_t head;
    memcpy(&head, in->at, sizeof head);
    const uint8_t *at = in->at + sizeof head;
    for (int i = 0; i < FIELD_COUNT; i++) {
        unsigned length = head >> (4 + 3 * i) & 7;
        memcpy(&fields[i], at, sizeof *fields);
        fields[i] &= length == 7 ? UINT64_MAX : (UINT64_C(1) << 8 * length) - 1;
        at += length + (length == 7);
    }
    cursor_take(in, at - in->at);
    return in->overran ? 0 : head & 15;
}

static bool is_well_formed(unsigned op, const uint64_t fields[FIELD_COUNT]) {
    uint64_t most = op == OP_TALLY ? TRACE_MAX_RECORDS : op == OP_BRIEF ? 1 << 24 : UINT64_MAX;
    return op && op <= OP_TALLY && fields[FIELD_TICKS] < UINT64_C(1) << 62 &&
           fields[FIELD_SUBJECT] < TRACE_MAX_IDS && fields[FIELD_PLACE] <= most &&
           fields[FIELD_SIZE] <= TRACE_MAX_SIZE;
}

void events_from_chunk(Image *image, const Chunk *chunk, uint64_t *taken, GArray *events) {
    Decoder *decoder = start_decoding(taken);
    Cursor in = cursor_over(decoder->bytes,
                            image_unpack(image, chunk, true, decoder->bytes, TRACE_MAX_EVENTS));
    uint64_t ticks = 0, address = 0, fields[FIELD_COUNT];
    for (int entries = 0; cursor_more(&in) && entries < TRACE_MAX_RECORDS; entries++) {
        unsigned op = read_fields(&in, fields);
        if ((in.overran = !is_well_formed(op, fields))) break;
        uint64_t place = fields[FIELD_PLACE];
        Event event = {ticks += fields[FIELD_TICKS], place, fields[FIELD_SIZE],
                       fields[FIELD_SUBJECT], op};
        if (op == OP_TALLY) {
            decoder->tallies[decoder->tally_count++] = event;
        } else {
            event.address = op == OP_BRIEF ? 0 : (address += place >> 1 ^ -(place & 1));
            add(decoder, event, place);
        }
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
