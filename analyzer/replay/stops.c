#include "replay/stops.h"

#include <math.h>

/* A whole run is divided into about this many buckets by each clock. */
enum { BY_MARKS = 128, BY_TIME = 96, BY_BUSY_TIME = 96, BY_CALLS = 192, BY_QUIET_TIME = 192 };
/* The last is used if at most this share of the ticks is quiet, with at most so many new sites. */
#define SLIVER_SHARE 0.4
enum { QUIET_SITES = 2 };
/* A label gets at least this many buckets, however small its share of the marks. */
enum { LEAST_FOR_LABEL = 32 };
/* A label that changes more often than this only numbers the iterations. */
enum { MOST_LABELS = 16 };
/* A checkpoint has missed marks if this share of them lies between two buckets that end at one. */
#define MISSED_SHARE (1.0 / 24)

/* The shim samples resident memory every few milliseconds, but only while the program allocates.
 * So the count of samples is a clock that stands still while it is idle. */
static GArray *busy_clock(const Image *image) {
    GArray *ticks = ARRAY_OF(double);
    if (!image->resident_compacted) APPEND(double, ticks, image->start);
    FOR_EACH_VALUE (ResidentSample, sample, image->resident)
        APPEND(double, ticks, image_seconds(image, (double)sample->ticks));
    do APPEND(double, ticks, image_end(image));
    while (ticks->len < 2);
    return ticks;
}

/* What the clock read at its first tick, which is the oldest sample that a checkpoint has kept. */
static double busy_origin(const Image *image) {
    return image->resident_compacted ? (double)image->resident_compacted + 1 : 0;
}

static double busy_at(const GArray *clock, double time) {
    const double *ticks = (double *)clock->data;
    size_t next = count_up_to(ticks, clock->len, time);
    if (!next || next == clock->len) return next ? clock->len - 1 : 0;
    return (double)next - (ticks[next] - time) / (ticks[next] - ticks[next - 1]);
}

static double time_at(const GArray *clock, double busy) {
    guint before = MIN((guint)busy, clock->len - 2);
    const double *ticks = &AT(double, clock, before);
    return ticks[0] + (busy - before) * (ticks[1] - ticks[0]);
}

/* The stretch to judge, of which the part after `planned` has no stops yet. */
typedef struct {
    GArray *stops;
    double from, planned, to;
    Bucket first; /* at `from`, if a checkpoint has that moment; else zeros */
    bool begins_compacted;
} Plan;

/* From 0 to 1. Stops are spaced unevenly by it, so that they cannot keep step with a sawtooth. */
static double jitter(const Plan *plan) { return fmod(pow(plan->stops->len, 2) * M_SQRT2, 1); }

static void stop_by_time(const Plan *plan) {
    double width = (plan->to - plan->from) / BY_TIME;
    int count = (int)((plan->to - plan->planned) / width + 0.5);
    for (int i = 1; i < count; i++)
        APPEND(Stop, plan->stops, plan->planned + (i + jitter(plan) / 2) * width);
    APPEND(Stop, plan->stops, plan->to);
}

static void stop_by_busy_time(const Plan *plan, const Image *image) {
    g_autoptr(GArray) clock = busy_clock(image);
    double start = busy_at(clock, plan->planned), end = busy_at(clock, plan->to);
    double first =
        plan->begins_compacted ? plan->first.busy - busy_origin(image) : busy_at(clock, plan->from);
    double width = (end - first) / BY_BUSY_TIME;
    for (int i = 1; width > 0 && start + (i + 0.5) * width < end; i++)
        APPEND(Stop, plan->stops, time_at(clock, start + (i + jitter(plan) / 2) * width));
}

/* A loop may be a sliver of a long start-up by every other clock. It has most of the *quiet* ticks
 * of the busy clock, in which next to no site is new. */
static void stop_by_quiet_time(const Plan *plan, const Image *image) {
    g_autoptr(GArray) clock = busy_clock(image), quiet = ARRAY_OF(guint);
    const GArray *births = image->site_births;
    const double *ticks = (double *)clock->data;
    size_t sites = 0;
    for (guint i = 1; i < clock->len; i++) {
        size_t before = sites;
        sites =
            count_up_to((double *)births->data, births->len, (double)image_ticks(image, ticks[i]));
        if (sites - before <= QUIET_SITES && ticks[i - 1] > plan->planned && ticks[i] < plan->to)
            g_array_append_val(quiet, i);
    }
    if (plan->planned > plan->from || quiet->len > SLIVER_SHARE * clock->len) return;
    for (guint i = 0; i < quiet->len; i += quiet->len / BY_QUIET_TIME + 1) {
        const double *end = &ticks[AT(guint, quiet, i)];
        APPEND(Stop, plan->stops, *end - jitter(plan) * (*end - end[-1]) / 2);
    }
}

static double cpu_at(const Image *image, double time) {
    const Observation *seen = (Observation *)image->observations->data;
    guint low = 0, high = image->observations->len;
    if (!high) return 0;
    while (high - low > 1)
        *(image->start + seen[(low + high) / 2].age <= time ? &low : &high) = (low + high) / 2;
    if (high == image->observations->len || seen[high].age <= seen[low].age) return seen[low].cpu;
    double share = fmax(time - image->start - seen[low].age, 0) / (seen[high].age - seen[low].age);
    return seen[low].cpu + share * (seen[high].cpu - seen[low].cpu);
}

/* For an image whose work makes few calls, and so little of the busy clock. */
static void stop_by_cpu_time(const Plan *plan, const Image *image, double calls) {
    double first = plan->begins_compacted ? plan->first.cpu : cpu_at(image, plan->from);
    double used = cpu_at(image, plan->to) - first, due = cpu_at(image, plan->planned);
    if (calls >= used * SILENT_CALLS_PER_CPU_SECOND) return;
    FOR_EACH_VALUE (Observation, seen, image->observations) {
        double time = image->start + seen->age;
        if (time <= plan->planned || time >= plan->to || seen->cpu < due + used / BY_BUSY_TIME)
            continue;
        APPEND(Stop, plan->stops, time);
        due = seen->cpu;
    }
}

static bool makes_marks(const Image *image) { return image_mark_count(image) >= LEAST_MARKS; }

/* One past the last mark that counts for the image. One that makes marks itself is done with its
 * last, even if others go on. */
static size_t marks_end(const Image *image, const Marks *marks, double to) {
    double last = -INFINITY;
    FOR_EACH (Stream, stream, image->streams)
        if (stream && stream->mark_count)
            last = fmax(last, image_seconds(image, (double)stream->last_mark));
    return count_up_to((double *)marks->times->data, marks->times->len,
                       makes_marks(image) ? fmin(last, to) : to);
}

static size_t first_mark_from(const Marks *marks, double time) {
    return count_up_to((double *)marks->times->data, marks->times->len, nextafter(time, -INFINITY));
}

/* MarkLabel: the label at `from`, and each change up to `to`. */
static GArray *labels_within(const Marks *marks, double from, double to) {
    GArray *labels = ARRAY_OF(MarkLabel);
    APPEND(MarkLabel, labels, from, g_intern_static_string(""));
    FOR_EACH_VALUE (MarkLabel, label, marks->labels) {
        MarkLabel *last = &AT(MarkLabel, labels, labels->len - 1);
        if (label->time <= from)
            last->text = label->text;
        else if (label->time <= to && label->text != last->text)
            g_array_append_val(labels, *label);
    }
    if (labels->len > MOST_LABELS + 1) g_array_set_size(labels, 1);
    return labels;
}

/* Stops at the first and last of the marks from `first` up to `end`, and about every `stride`. */
static void stop_at_marks(const Plan *plan, const Marks *marks, size_t first, size_t end,
                          double stride, const char *label) {
    size_t count = (size_t)ceil((double)(end - 1 - first) / stride);
    APPEND(Stop, plan->stops, AT(double, marks->times, first), label);
    for (size_t i = 1, last = first; i <= count; i++) {
        double place = ((double)i + (stride > 4 ? jitter(plan) / 2 : 0)) * stride;
        size_t mark = MIN(first + (size_t)place, end - 1);
        if (mark > last) APPEND(Stop, plan->stops, AT(double, marks->times, last = mark), label);
    }
}

static void stop_by_marks(const Plan *plan, const Marks *marks, size_t end) {
    size_t first = first_mark_from(marks, plan->from);
    size_t unplanned = first_mark_from(marks, nextafter(plan->planned, INFINITY));
    g_autoptr(GArray) labels = labels_within(marks, plan->from, plan->to);
    for (guint i = 0; i < labels->len; i++) {
        const MarkLabel *label = &AT(MarkLabel, labels, i);
        size_t low = first_mark_from(marks, label->time);
        size_t high = i + 1 < labels->len ? MIN(first_mark_from(marks, label[1].time), end) : end;
        size_t next = plan->planned > plan->from ? MAX(low, unplanned) : low;
        if (next >= high) continue;
        double stride =
            fmin((double)(end - first) / BY_MARKS, (double)(high - low) / LEAST_FOR_LABEL);
        stop_at_marks(plan, marks, next, high, ceil(stride), label->text);
    }
}

/* A chunk holds a ring's worth of records, unless notes filled the ring first. About half of the
 * records that are not compacted are releases. */
static double calls_at_most(const Image *image) {
    double records = 0;
    FOR_EACH (Stream, stream, image->streams)
        if (stream)
            records += ((double)stream->first_sequence + stream->chunks->len) * TRACE_MAX_RECORDS +
                       stream->ring_count;
    return records;
}

void stops_plan(History *history, const Image *image, const Marks *marks, double from, double to) {
    history->makes_marks = makes_marks(image);
    GArray *stops = history->stops;
    Plan plan = {ARRAY_OF(Stop), fmax(from, image->start), .to = fmin(to, image_end(image))};
    plan.planned = stops->len ? AT(Stop, stops, stops->len - 1).time : plan.from;
    if ((plan.begins_compacted = history->compacted_buckets))
        plan.first = AT(Bucket, history->buckets, 0);
    /* However little follows a checkpoint, it is planned at once. */
    bool is_first = stops->len <= plan.begins_compacted;
    if (plan.to - plan.planned > (is_first ? 0 : (plan.to - plan.from) / BY_TIME)) {
        if (!stops->len) APPEND(Stop, stops, plan.from);
        stop_by_time(&plan);
        stop_by_busy_time(&plan, image);
        stop_by_quiet_time(&plan, image);
        stop_by_cpu_time(&plan, image, calls_at_most(image));
        stop_by_marks(&plan, marks, marks_end(image, marks, plan.to));
        g_array_sort(plan.stops, compare_doubles);
        g_array_append_vals(stops, plan.stops->data, plan.stops->len);
        history->bucket_calls = ceil(calls_at_most(image) / BY_CALLS) + 1;
    }
    g_array_unref(plan.stops);
}

/* A compactor does not see the marks of images that have ended, or that run elsewhere, and so ends
 * no bucket at them. Where it missed many, each bucket that has some stands in. Else the loop would
 * seem to begin after the checkpoint. */
static void label_missed_marks(History *history, const Marks *marks) {
    Bucket *buckets = (Bucket *)history->buckets->data;
    guint count = history->compacted_buckets;
    g_autoptr(GArray) labels = labels_within(marks, buckets[0].end, history->end);
    double all = marks_before(marks, history->end) - buckets[0].marks;
    for (guint from = 0, to = 1, label = 0; to < count; to++) {
        if (!buckets[to].label && to + 1 < count) continue;
        for (guint i = from + 1;
             buckets[to].marks - buckets[from].marks > MISSED_SHARE * all && i <= to; i++) {
            while (label + 1 < labels->len &&
                   AT(MarkLabel, labels, label + 1).time <= buckets[i].end)
                label++;
            if (!buckets[i].label && buckets[i].marks > buckets[i - 1].marks)
                buckets[i].label = AT(MarkLabel, labels, label).text;
        }
        from = to;
    }
}

void stops_describe(History *history, const Image *image, const Marks *marks) {
    g_autoptr(GArray) clock = busy_clock(image);
    const GArray *births = image->site_births;
    FOR_EACH_VALUE (Bucket, bucket, history->buckets) {
        bucket->marks = marks_before(marks, bucket->end);
        bucket->sites = (double)count_up_to((double *)births->data, births->len,
                                            (double)image_ticks(image, bucket->end));
        if (bucket - (Bucket *)history->buckets->data < history->compacted_buckets) continue;
        bucket->cpu = cpu_at(image, bucket->end);
        bucket->busy = busy_origin(image) + busy_at(clock, bucket->end);
    }
    for (guint i = 0; i < history->thread_ends->len && i < image->streams->len; i++) {
        const Stream *stream = image->streams->pdata[i];
        double *end = &AT(double, history->thread_ends, i);
        if (stream && stream->mark_count)
            *end = fmax(*end, image_seconds(image, (double)stream->last_mark));
    }
    if (history->compacted_buckets && !history->makes_marks && !history->is_for_checkpoint)
        label_missed_marks(history, marks);
}
