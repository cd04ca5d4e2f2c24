#include "replay/replay.h"

#include "domains.h"
#include "replay/saved.h"
#include "trace/checkpoint.h"
#include "trace/notes.h"
#include "trace/refresh.h"

#include <math.h>

static void note_life(History *history, const Image *image) {
    history->start = image->start;
    history->end = image_end(image);
    history->running = image->running;
    history->exited = image->header.ended == END_EXIT;
    history->lacks_last_calls = trace_is_thinned(&image->header) && !history->exited;
    history->has_os_domains = image->header.version >= 2;
    history->was_attached = image->header.flags & TRACE_ATTACHED;
    history->has_older_heap = *image->header.forked_from || history->was_attached;
    history->sample_interval = image->header.sample_interval;
    g_array_set_size(history->pages, 0);
    FOR_EACH_VALUE (PageSample, sample, image->page_samples)
        APPEND(PagePoint, history->pages, image->start + sample->age, (double)sample->proportional,
               (double)sample->lazy, (double)sample->inherited, (double)sample->copied,
               sample->doubts);
}

History *history_of(const Image *image) {
    History *history = history_new();
    note_life(history, image);
    return history;
}

static Replay empty_replay(Image *image, History *history) {
    return (Replay){image, history, ledger_new(image, history), merge_new(image)};
}

/* If that fails, only the events after the checkpoint are played. */
static void start_from_checkpoint(Replay *replay) {
    g_autoptr(GBytes) bytes = checkpoint_part(replay->image, PART_REPLAY);
    if (!bytes || saved_restore(replay, bytes)) return;
    image_damaged(replay->image, "its checkpoint is damaged");
    ledger_free(replay->ledger);
    merge_free(replay->merge);
    history_drop_accounts(replay->history);
    g_array_set_size(replay->history->areas, 0);
    *replay = empty_replay(replay->image, replay->history);
}

Replay *replay_new(Image *image, History *history) {
    if (!image->scanned) image_refresh(image), image_rest(image);
    Replay replay = empty_replay(image, history);
    if (image->compacted_ticks) start_from_checkpoint(&replay);
    return g_memdup2(&replay, sizeof replay);
}

void replay_free(Replay *replay) {
    ledger_free(replay->ledger);
    merge_free(replay->merge);
    g_free(replay);
}

static void play(Replay *replay, uint64_t until) {
    const TraceHeader *header = &replay->image->header;
    /* Other threads go on filling their rings after a failure, but the trace is whole only to
     * there. */
    if (header->stopped_ticks > header->start_ticks)
        until = MIN(until, header->stopped_ticks - header->start_ticks);
    const History *history = replay->history;
    bool is_judged = replay->stops_made && replay->stops_made < history->stops->len;
    replay->ledger->bucket.most_calls = is_judged ? (uint64_t)history->bucket_calls : UINT64_MAX;
    const Event *events;
    uint32_t stream;
    for (size_t count; (count = merge_next(replay->merge, until, &events, &stream));)
        ledger_apply(replay->ledger, events, count, stream);
}

static void set_point(GArray *values, guint index, const Domain *domain, int64_t measure) {
    g_array_set_size(values, index);
    APPEND(double, values, domain_level(domain, measure));
}

static void end_bucket(Replay *replay) {
    bucket_end(&replay->ledger->bucket, AT(Stop, replay->history->stops, replay->stops_made++));
}

static void chart(Replay *replay) {
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        Domain *domain = replay->history->domains[number];
        if (!domain) continue;
        set_point(domain->level, replay->charted, domain, domain_measure(domain, domain->live));
        set_point(domain->high, replay->charted, domain, domain->interval_peak);
        domain->interval_peak = domain_measure(domain, domain->live);
    }
    ledger_chart_point(replay->ledger, replay->charted++);
}

static double live_bytes(const Replay *replay, enum domain_row row) {
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Domain *domain = replay->history->domains[number];
        if (domain && g_strcmp0(replay->image->domains[number], domain_rows[row].name) == 0)
            return (double)domain->live.bytes;
    }
    return 0;
}

/* Only the shim knows the allocator's figures and its own, so the last that it gave are used. */
static void note_resident(Replay *replay, double time, const KernelMemory *memory) {
    ResidentSample inside = replay->sampled
                                ? AT(ResidentSample, replay->image->resident, replay->sampled - 1)
                                : (ResidentSample){0};
    const Domain *heap = replay->history->domains[DOMAIN_HEAP];
    const Amount *views = replay->ledger->in_view;
    Amount objects = views[VIEW_OBJECTS];
    int64_t uncounted = views[VIEW_BACKING].bytes + views[VIEW_ARENAS].bytes;
    APPEND(ResidentPoint, replay->history->resident, time, (double)memory->total,
           (double)memory->files, (double)inside.allocator, (double)heap->live.bytes,
           (double)heap->live.blocks / BLOCK_UNIT, live_bytes(replay, ROW_MMAP),
           live_bytes(replay, ROW_OS_SHARED),
           (double)kernel_charged(memory) - (double)inside.own -
               history_pages_at(replay->history, time).lazy,
           {heap->live.bytes - objects.bytes, heap->live.blocks - objects.blocks},
           live_bytes(replay, ROW_MMAP) + (double)uncounted,
           (double)MAX(memory->peak, memory->total), (double)memory->shared);
}

static void note_sample(Replay *replay) {
    const ResidentSample *sample = &AT(ResidentSample, replay->image->resident, replay->sampled++);
    note_resident(replay, image_seconds(replay->image, (double)sample->ticks), &sample->memory);
}

static void note_observation(Replay *replay) {
    const Observation *seen = &AT(Observation, replay->image->observations, replay->observed++);
    note_resident(replay, replay->image->start + seen->age, &seen->memory);
}

static void note_area(Replay *replay) {
    const AreaSample *area = &AT(AreaSample, replay->image->areas, replay->areas_noted++);
    APPEND(AreaPoint, replay->history->areas, replay->image->start + area->age, (double)area->bytes,
           area->name, ledger_maker_of(replay->ledger, area->start, area->end),
           (double)(area->end - area->start));
}

static void keep_moment(Replay *replay) {
    replay->history->moment = ARRAY_OF(Totals);
    FOR_EACH_VALUE (Account, account, replay->history->accounts)
        g_array_append_val(replay->history->moment, account->now);
}

/* Makes the earliest stop that is due by `limit`. Returns false if there is none. */
static bool next_stop(Replay *replay, double limit) {
    const Image *image = replay->image;
    const GArray *ends = replay->history->stops, *times = replay->history->chart_times;
    guint sampled = replay->sampled, observed = replay->observed, area = replay->areas_noted;
    const struct {
        double time;
        void (*make)(Replay *);
    } stops[] = {
        {replay->stops_made < ends->len ? AT(Stop, ends, replay->stops_made).time : INFINITY,
         end_bucket},
        {replay->charted < times->len ? AT(double, times, replay->charted) : INFINITY, chart},
        {sampled < image->resident->len
             ? image_seconds(image, (double)AT(ResidentSample, image->resident, sampled).ticks)
             : INFINITY,
         note_sample},
        {observed < image->observations->len
             ? image->start + AT(Observation, image->observations, observed).age
             : INFINITY,
         note_observation},
        {area < image->areas->len ? image->start + AT(AreaSample, image->areas, area).age
                                  : INFINITY,
         note_area},
        {replay->history->moment ? INFINITY : replay->history->moment_time, keep_moment},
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

static void read_on(Replay *replay, double time) {
    Image *image = replay->image;
    double ns_per_tick = image->header.ns_per_tick;
    image_refresh(image);
    image->header.ns_per_tick = ns_per_tick; /* the stops were placed with this one */
    notes_read(image, NOTES_DEFINITIONS);
    merge_resume(replay->merge, image_ticks(image, time));
}

void replay_skim(Replay *replay, double time, TakeEvent *take, void *context) {
    read_on(replay, time);
    const Event *events;
    uint32_t stream;
    uint64_t until = image_ticks(replay->image, time);
    for (size_t count; (count = merge_next(replay->merge, until, &events, &stream));)
        for (size_t i = 0; i < count; i++) take(&events[i], stream, context);
    image_rest(replay->image);
}

void replay_until(Replay *replay, double time) {
    Image *image = replay->image;
    read_on(replay, time);
    note_life(replay->history, image);
    while (next_stop(replay, time)) continue;
    play(replay, image_ticks(image, time));
    if (isinf(time)) ledger_finish(replay->ledger);
    image_rest(image);
    note_life(replay->history, image);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        Domain *domain = replay->history->domains[number];
        if (!domain) continue;
        domain->name = image->domains[number];
        domain->peak_time = image_seconds(image, (double)domain->peak_ticks);
        g_array_set_size(domain->level, replay->charted);
        g_array_set_size(domain->high, replay->charted);
    }
}
