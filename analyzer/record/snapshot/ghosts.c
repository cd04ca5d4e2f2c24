#include "record/snapshot/ghosts.h"

#include "trace/blocks.h"
#include "trace/refresh.h"

typedef struct {
    uint32_t sequence;
    GArray *played; /* Events; NULL for none */
} Unsettled;

static void clear_unsettled(void *data) {
    g_clear_pointer(&((Unsettled *)data)->played, g_array_unref);
}

GArray *ghosts_new(void) {
    GArray *ghosts = ARRAY_OF(Unsettled);
    g_array_set_clear_func(ghosts, clear_unsettled);
    return ghosts;
}

static GArray *ring_events(Image *image, const Stream *stream, uint64_t until) {
    GArray *events = ARRAY_OF(Event);
    events_from_ring(image, stream, until, &(uint64_t){0}, events);
    return events;
}

static void release_rewritten(Replay *replay, guint number, const Unsettled *unsettled) {
    const Stream *stream = replay->image->streams->pdata[number];
    const Chunk *chunk = stream_chunk(stream, unsettled->sequence);
    if (chunk ? chunk->sequence != unsettled->sequence
              : !stream->has_ring || stream->ring_sequence != unsettled->sequence)
        return;
    g_autoptr(GArray) now =
        chunk ? ARRAY_OF(Event) : ring_events(replay->image, stream, UINT64_MAX);
    if (chunk) events_from_chunk(replay->image, chunk, &(uint64_t){0}, now);
    guint at = 0;
    FOR_EACH_VALUE (Event, played, unsettled->played) {
        if (played->op != OP_ACQUIRE) continue;
        while (at < now->len &&
               (AT(Event, now, at).op != OP_ACQUIRE || AT(Event, now, at).ticks < played->ticks))
            at++;
        if (at < now->len && AT(Event, now, at).ticks == played->ticks) continue;
        Event release = {.ticks = replay->ledger->ticks,
                         .address = played->address,
                         .subject = DOMAIN_HEAP,
                         .op = OP_RELEASE};
        ledger_apply(replay->ledger, &release, 1, number);
    }
}

void ghosts_replay_until(GArray *ghosts, Replay *replay, double time) {
    Image *image = replay->image;
    image_refresh(image);
    /* Just after a snapshot, the replay is already past `time`. */
    uint64_t played_until = MAX(image_ticks(image, time), replay->ledger->ticks);
    g_array_set_size(ghosts, image->streams->len);
    for (guint number = 0; number < ghosts->len; number++) {
        Unsettled *unsettled = &AT(Unsettled, ghosts, number);
        const Stream *stream = image->streams->pdata[number];
        if (unsettled->played) release_rewritten(replay, number, unsettled);
        if (!stream || !stream->has_ring) continue;
        clear_unsettled(unsettled);
        *unsettled = (Unsettled){stream->ring_sequence, ring_events(image, stream, played_until)};
    }
    image_rest(image);
    replay_until(replay, time);
}
