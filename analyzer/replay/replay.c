#include "replay/replay.h"

#include "trace/notes.h"

#include <math.h>

Replay *replay_new(Image *image, Loop loop, bool keep_history) {
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){.image = image,
                       .ledger = ledger_new(image, keep_history),
                       .merge = merge_new(image),
                       .loop = loop,
                       .chart_times = ARRAY_OF(double),
                       .resident = ARRAY_OF(ResidentPoint),
                       .moment_time = INFINITY};
    return replay;
}

void replay_free(Replay *replay) {
    ledger_free(replay->ledger);
    merge_free(replay->merge);
    loop_clear(&replay->loop);
    for (Track *track = replay->tracks; track < replay->tracks + TRACE_MAX_DOMAINS; track++) {
        if (!track->level) continue;
        g_array_unref(track->level);
        g_array_unref(track->high);
        g_array_unref(track->at_bucket);
    }
    g_array_unref(replay->chart_times);
    g_array_unref(replay->resident);
    g_clear_pointer(&replay->moment, g_array_unref);
    g_free(replay);
}

static void play(Replay *replay, uint64_t until) {
    const TraceHeader *header = &replay->image->header;
    /* Other threads go on filling their rings after a failure, but the trace is whole only to
     * there. */
    if (header->stopped_ticks > header->start_ticks)
        until = MIN(until, header->stopped_ticks - header->start_ticks);
    const Event *events;
    uint32_t stream;
    for (size_t count; (count = merge_next(replay->merge, until, &events, &stream));)
        ledger_apply(replay->ledger, events, count, stream);
}

static void set_point(GArray *values, guint index, const Domain *domain, int64_t measure) {
    g_array_set_size(values, index);
    APPEND(double, values, (double)measure / (domain->handles ? BLOCK_UNIT : 1));
}

/* NULL for a domain that has no sites yet. */
static Track *track_of(Replay *replay, int number) {
    const Domain *domain = replay->ledger->domains[number];
    Track *track = &replay->tracks[number];
    if (!domain || !domain->used) return NULL;
    if (!track->level) *track = (Track){ARRAY_OF(double), ARRAY_OF(double), ARRAY_OF(double)};
    return track;
}

static void probe(Replay *replay) {
    if (!AT(Probe, replay->loop.probes, replay->probes_done++).ends_bucket) {
        ledger_probe(replay->ledger);
        return;
    }
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Track *track = track_of(replay, number);
        const Domain *domain = replay->ledger->domains[number];
        if (track)
            set_point(track->at_bucket, replay->buckets_done, domain,
                      domain_measure(domain, domain->live));
    }
    ledger_end_bucket(replay->ledger, replay->buckets_done++);
}

static void chart(Replay *replay) {
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Track *track = track_of(replay, number);
        Domain *domain = replay->ledger->domains[number];
        if (!track) continue;
        set_point(track->level, replay->charted, domain, domain_measure(domain, domain->live));
        set_point(track->high, replay->charted, domain, domain->interval_peak);
        domain->interval_peak = domain_measure(domain, domain->live);
    }
    ledger_history_point(replay->ledger, replay->charted++);
}

static void note_resident(Replay *replay) {
    const ResidentSample *sample =
        &AT(ResidentSample, replay->image->resident, replay->resident->len);
    const Domain *heap = replay->ledger->domains[DOMAIN_HEAP],
                 *mappings = replay->ledger->domains[DOMAIN_MMAP];
    APPEND(ResidentPoint, replay->resident, image_seconds(replay->image, (double)sample->ticks),
           (double)sample->resident, (double)sample->files, (double)sample->allocator,
           (double)heap->live.bytes, (double)heap->live.blocks / BLOCK_UNIT,
           mappings ? (double)mappings->live.bytes : 0);
}

static void keep_moment(Replay *replay) {
    replay->moment = ARRAY_OF(Totals);
    FOR_EACH_VALUE (Account, account, replay->ledger->accounts)
        g_array_append_val(replay->moment, account->now);
}

/* Makes the earliest stop that is due by `limit`. Returns false if there is none. */
static bool next_stop(Replay *replay, double limit) {
    const Image *image = replay->image;
    const GArray *probes = replay->loop.probes, *times = replay->chart_times;
    guint sampled = replay->resident->len;
    const struct {
        double time;
        void (*make)(Replay *);
    } stops[] = {
        {replay->probes_done < probes->len ? AT(Probe, probes, replay->probes_done).time : INFINITY,
         probe},
        {replay->charted < times->len ? AT(double, times, replay->charted) : INFINITY, chart},
        {sampled < image->resident->len
             ? image_seconds(image, (double)AT(ResidentSample, image->resident, sampled).ticks)
             : INFINITY,
         note_resident},
        {replay->moment ? INFINITY : replay->moment_time, keep_moment},
    };
    size_t first = 0;
    for (size_t i = 1; i < G_N_ELEMENTS(stops); i++)
        if (stops[i].time < stops[first].time) first = i;
    if (isinf(stops[first].time) || stops[first].time > limit) return false;
    /* The chart's last point is the end, whatever rounding did to its time. */
    bool is_end = isinf(limit) && stops[first].make == chart && replay->charted + 1 == times->len;
    play(replay, is_end ? UINT64_MAX : image_ticks(image, stops[first].time));
    stops[first].make(replay);
    return true;
}

void replay_until(Replay *replay, double time) {
    Image *image = replay->image;
    double ns_per_tick = image->header.ns_per_tick;
    image_refresh(image);
    image->header.ns_per_tick = ns_per_tick; /* the stops were placed with this one */
    notes_read(image, NOTES_DEFINITIONS);
    merge_resume(replay->merge, image_ticks(image, time));
    while (next_stop(replay, time)) continue;
    play(replay, image_ticks(image, time));
    image_rest(image);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Track *track = track_of(replay, number);
        if (!track) continue;
        g_array_set_size(track->level, replay->charted);
        g_array_set_size(track->high, replay->charted);
        g_array_set_size(track->at_bucket, replay->buckets_done);
    }
}
