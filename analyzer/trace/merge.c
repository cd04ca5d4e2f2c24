#include "trace/merge.h"

#include "trace/blocks.h"

uint64_t merge_bytes_read;

typedef struct {
    uint32_t number, next_sequence;
    uint64_t taken;
    bool ring_taken;
    GArray *briefs_seen; /* Events: those read in the ring, before it became a chunk */
    GArray *events;
    guint position;
} Lane;

struct Merge {
    Image *image;
    uint64_t horizon;
    GPtrArray *lanes;
    GPtrArray *waiting; /* the lanes that have events: a heap by time */
};

static void free_lane(void *data) {
    Lane *lane = data;
    g_clear_pointer(&lane->events, g_array_unref);
    g_array_unref(lane->briefs_seen);
    g_free(lane);
}

static void add_lanes(Merge *merge) {
    for (guint number = merge->lanes->len; number < merge->image->streams->len; number++) {
        const Stream *stream = merge->image->streams->pdata[number];
        Lane lane = {number, stream ? stream->first_sequence : 0, .briefs_seen = ARRAY_OF(Event)};
        g_ptr_array_add(merge->lanes, g_memdup2(&lane, sizeof lane));
    }
}

Merge *merge_new(Image *image) {
    Merge *merge = g_new(Merge, 1);
    *merge = (Merge){image, 0, g_ptr_array_new_with_free_func(free_lane), g_ptr_array_new()};
    return merge;
}

void merge_free(Merge *merge) {
    g_ptr_array_unref(merge->lanes);
    g_ptr_array_unref(merge->waiting);
    g_free(merge);
}

/* Tallies, by site, of the briefs that were seen in the ring and that its chunk has folded. */
static GHashTable *seen_and_folded(Image *image, const Chunk *chunk, const GArray *briefs_seen) {
    GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) whole = ARRAY_OF(Event);
    events_from_chunk(image, chunk, &(uint64_t){0}, whole);
    guint at = 0;
    FOR_EACH_VALUE (Event, seen, briefs_seen) {
        while (at < whole->len &&
               (AT(Event, whole, at).op != OP_BRIEF || AT(Event, whole, at).ticks < seen->ticks))
            at++;
        if (at < whole->len && AT(Event, whole, at).ticks == seen->ticks) continue;
        void *site = GUINT_TO_POINTER(seen->subject);
        Event *sum = g_hash_table_lookup(sums, site);
        if (!sum) g_hash_table_insert(sums, site, sum = g_new0(Event, 1));
        sum->address++, sum->size += seen->size;
    }
    return sums;
}

/* A chunk's tallies count again the calls that were read one by one while they were in the ring. */
static void discount_tallies(Image *image, Lane *lane, const Chunk *chunk) {
    g_autoptr(GHashTable) sums = seen_and_folded(image, chunk, lane->briefs_seen);
    FOR_EACH_VALUE (Event, tally, lane->events) {
        Event *sum = g_hash_table_lookup(sums, GUINT_TO_POINTER(tally->subject));
        if (tally->op != OP_TALLY || !sum) continue;
        uint64_t calls = MIN(tally->address, sum->address), bytes = MIN(tally->size, sum->size);
        tally->address -= calls, sum->address -= calls;
        tally->size -= bytes, sum->size -= bytes;
    }
    g_array_set_size(lane->briefs_seen, 0);
}

/* Returns whether the lane has an event. */
static bool fill(Merge *merge, Lane *lane) {
    const Stream *stream = merge->image->streams->pdata[lane->number];
    if (!stream) return false;
    if (!lane->events) lane->events = g_array_new(false, false, sizeof(Event));
    while (lane->position == lane->events->len) {
        const Chunk *chunk = stream_chunk(stream, lane->next_sequence);
        uint32_t sequence = chunk ? chunk->sequence : stream->ring_sequence;
        lane->position = 0;
        if ((!chunk && lane->ring_taken) ||
            (merge->image->running && sequence != lane->next_sequence)) {
            g_clear_pointer(&lane->events, g_array_unref);
            return false;
        }
        if (chunk) {
            events_from_chunk(merge->image, chunk, &lane->taken, lane->events);
            __atomic_fetch_add(&merge_bytes_read, chunk->notes_size + chunk->events_size,
                               __ATOMIC_RELAXED);
            lane->next_sequence = sequence + 1;
            if (lane->briefs_seen->len) discount_tallies(merge->image, lane, chunk);
        } else {
            events_from_ring(merge->image, stream, merge->horizon, &lane->taken, lane->events);
            FOR_EACH_VALUE (Event, event, lane->events)
                if (event->op == OP_BRIEF && merge->image->running)
                    g_array_append_val(lane->briefs_seen, *event);
            lane->ring_taken = true;
        }
    }
    return true;
}

/* On a tie a release goes first: its address may be what the other thread acquired. */
static uint64_t order(const Event *event) {
    return event->ticks << 1 | (event->op == OP_ACQUIRE || event->op == OP_MAP);
}

static uint64_t lane_order(const Merge *merge, guint index) {
    const Lane *lane = index < merge->waiting->len ? merge->waiting->pdata[index] : NULL;
    return lane ? order(&AT(Event, lane->events, lane->position)) : UINT64_MAX;
}

static void sift_down(Merge *merge, guint at) {
    for (void **heap = merge->waiting->pdata;;) {
        guint child = 2 * at + 1;
        child += lane_order(merge, child + 1) < lane_order(merge, child);
        if (lane_order(merge, child) >= lane_order(merge, at)) return;
        void *lane = heap[at];
        heap[at] = heap[child];
        heap[at = child] = lane;
    }
}

void merge_resume(Merge *merge, uint64_t horizon) {
    merge->horizon = horizon;
    add_lanes(merge);
    g_ptr_array_set_size(merge->waiting, 0);
    FOR_EACH (Lane, lane, merge->lanes) {
        lane->ring_taken = false;
        if (fill(merge, lane)) g_ptr_array_add(merge->waiting, lane);
    }
    for (guint at = merge->waiting->len / 2; at--;) sift_down(merge, at);
}

size_t merge_next(Merge *merge, uint64_t until, const Event **events, uint32_t *stream) {
    /* The last run stays valid until now, so its lane is refilled only here. */
    if (merge->waiting->len && !fill(merge, merge->waiting->pdata[0]))
        g_ptr_array_remove_index_fast(merge->waiting, 0);
    if (!merge->waiting->len) return 0;
    sift_down(merge, 0);

    Lane *lane = merge->waiting->pdata[0];
    uint64_t rival = MIN(lane_order(merge, 1), lane_order(merge, 2));
    const Event *first = &AT(Event, lane->events, lane->position), *event = first;
    const Event *end = &AT(Event, lane->events, lane->events->len);
    while (event < end && event->ticks <= until && order(event) <= rival) event++;
    lane->position += event - first;
    *events = first;
    *stream = lane->number;
    return event - first;
}

static void code_events(Codec *codec, GArray *events) {
    uint64_t ticks = 0;
    CODE_EACH (codec, Event, event, events) {
        event->ticks = ticks += codec_signed(codec, (int64_t)(event->ticks - ticks));
        CODE_BELOW(codec, event->op, OP_NEXT_CHUNK + 1);
        CODE_BELOW(codec, event->subject, TRACE_MAX_IDS);
        CODE_BELOW(codec, event->address,
                   event->op == OP_TALLY ? TRACE_MAX_RECORDS + 1 : UINT64_MAX);
        CODE_BELOW(codec, event->size, TRACE_MAX_SIZE + 1);
    }
}

void merge_code(Merge *merge, Codec *codec) {
    add_lanes(merge);
    guint count = codec_number(codec, merge->lanes->len, merge->lanes->len + 1);
    for (guint i = 0; i < count; i++) {
        Lane *lane = merge->lanes->pdata[i];
        if (!lane->events) lane->events = ARRAY_OF(Event), lane->position = 0;
        g_array_remove_range(lane->events, 0, lane->position);
        lane->position = 0;
        CODE_BELOW(codec, lane->next_sequence, UINT32_MAX);
        CODE(codec, lane->taken);
        code_events(codec, lane->events);
        code_events(codec, lane->briefs_seen);
        if (!codec_reads(codec))
            image_stream(merge->image, i)->first_sequence = lane->next_sequence;
    }
}
