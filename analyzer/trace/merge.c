#include "trace/merge.h"

#include <math.h>

uint64_t merge_bytes_read;

typedef struct {
    uint32_t number, next_sequence;
    uint64_t taken;
    bool ring_taken;
    guint briefs_seen; /* in the ring, before it became a chunk */
    GArray *events;
    guint position;
} Lane;

struct Merge {
    Image *image;
    uint64_t horizon;
    GPtrArray *lanes;
    GPtrArray *waiting; /* the lanes that have events: a heap by time */
};

static void free_lane(void *lane) {
    g_clear_pointer(&((Lane *)lane)->events, g_array_unref);
    g_free(lane);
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

static uint64_t calls_in(const GArray *events, unsigned op) {
    uint64_t calls = 0;
    FOR_EACH_VALUE (Event, event, events)
        if (event->op == op) calls += op == OP_TALLY ? event->address : 1;
    return calls;
}

/* A chunk's tallies count again the calls that were read one by one while they were in the ring. */
static void discount_tallies(Lane *lane) {
    double all = (double)calls_in(lane->events, OP_TALLY);
    double unseen = all > lane->briefs_seen ? 1 - lane->briefs_seen / all : 0;
    FOR_EACH_VALUE (Event, event, lane->events) {
        if (event->op != OP_TALLY) continue;
        event->address = (uint64_t)llround((double)event->address * unseen);
        event->size = (uint64_t)llround((double)event->size * unseen);
    }
    lane->briefs_seen = 0;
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
            if (lane->briefs_seen) discount_tallies(lane);
        } else {
            events_from_ring(merge->image, stream, merge->horizon, &lane->taken, lane->events);
            lane->briefs_seen += calls_in(lane->events, OP_BRIEF);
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
    while (merge->lanes->len < merge->image->streams->len)
        g_ptr_array_add(merge->lanes,
                        g_memdup2(&(Lane){.number = merge->lanes->len}, sizeof(Lane)));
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
