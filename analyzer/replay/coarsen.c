#include "replay/coarsen.h"

#include "replay/joins.h"

#include <math.h>

/* No bucket is widened past one part in this many of the run, by any clock. */
enum { PARTS = 128 };
/* Nor is the way between two buckets that end at marks, of all the marks with their label. */
enum { MARK_PARTS = 96 };
/* So many samples of resident memory stay in each bucket. */
enum { SAMPLES_IN_BUCKET = 4 };

typedef enum { CLOCK_TIME, CLOCK_BUSY, CLOCK_CPU, CLOCK_CALLS, CLOCKS } Clock;
typedef struct {
    double of[CLOCKS];
} Reading;

/* At the end of each bucket. */
static Reading *read_clocks(const History *history) {
    guint count = history->buckets->len;
    Reading *readings = g_new0(Reading, count + 1);
    FOR_EACH_VALUE (Calls, calls, history->calls)
        readings[calls->last].of[CLOCK_CALLS] += calls->count;
    double calls = 0;
    for (guint i = 0; i < count; i++) {
        const Bucket *bucket = &AT(Bucket, history->buckets, i);
        calls += readings[i].of[CLOCK_CALLS];
        readings[i] = (Reading){{bucket->end, bucket->busy, bucket->cpu, calls}};
    }
    return readings;
}

/* Of a label's buckets: the first, the last, and enough between them. */
static void keep_label(const GArray *buckets, const GArray *indexes, bool *is_kept) {
    const guint *at = (guint *)indexes->data, last = indexes->len - 1;
    double kept = AT(Bucket, buckets, at[0]).marks;
    double width = (AT(Bucket, buckets, at[last]).marks - kept) / MARK_PARTS;
    is_kept[at[0]] = is_kept[at[last]] = true;
    for (guint i = 1; i < last; i++) {
        if (AT(Bucket, buckets, at[i + 1]).marks - kept <= width) continue;
        is_kept[at[i]] = true;
        kept = AT(Bucket, buckets, at[i]).marks;
    }
}

static void keep_marks(const GArray *buckets, bool *is_kept) {
    g_autoptr(GHashTable) labels =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < buckets->len; i++) {
        void *label = (void *)AT(Bucket, buckets, i).label;
        GArray *indexes = g_hash_table_lookup(labels, label);
        if (label && !indexes) g_hash_table_insert(labels, label, indexes = ARRAY_OF(guint));
        if (label) g_array_append_val(indexes, i);
    }
    g_autoptr(GList) all = g_hash_table_get_values(labels);
    for (GList *one = all; one; one = one->next) keep_label(buckets, one->data, is_kept);
}

static bool is_too_wide(Reading from, Reading to, Reading first, Reading last) {
    for (Clock clock = 0; clock < CLOCKS; clock++)
        if ((to.of[clock] - from.of[clock]) * PARTS > last.of[clock] - first.of[clock]) return true;
    return false;
}

/* A sample that could not be read has no figures, and is worth no place. */
static void thin_samples(History *history) {
    GArray *samples = history->resident;
    guint count = 0, next = 0;
    FOR_EACH_VALUE (Bucket, bucket, history->buckets) {
        guint first = count;
        for (; next < samples->len && AT(ResidentPoint, samples, next).time <= bucket->end; next++)
            if (AT(ResidentPoint, samples, next).total > 0)
                AT(ResidentPoint, samples, count++) = AT(ResidentPoint, samples, next);
        guint found = count - first;
        if (found <= SAMPLES_IN_BUCKET) continue;
        for (guint i = 1; i <= SAMPLES_IN_BUCKET; i++)
            AT(ResidentPoint, samples, first + i - 1) =
                AT(ResidentPoint, samples, first + i * found / SAMPLES_IN_BUCKET - 1);
        count = first + SAMPLES_IN_BUCKET;
    }
    g_array_remove_range(samples, count, next - count);
}

void coarsen(Ledger *ledger) {
    History *history = ledger->history;
    guint last = history->buckets->len - 1;
    g_autofree Reading *readings = read_clocks(history);
    g_autofree bool *is_kept = g_new0(bool, last + 1);
    is_kept[0] = is_kept[last] = true;
    keep_marks(history->buckets, is_kept);
    for (guint i = 1, kept = 0; i < last; i++)
        if ((is_kept[i] |=
             is_too_wide(readings[kept], readings[i + 1], readings[0], readings[last])))
            kept = i;
    join_buckets(ledger, is_kept);
    thin_samples(history);
}
