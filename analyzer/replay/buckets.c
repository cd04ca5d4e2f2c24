#include "replay/buckets.h"

enum { SEARCHED_DEATHS = 8 };

static Account *account_at(const OpenBucket *bucket, uint32_t number) {
    return &AT(Account, bucket->history->accounts, number - 1);
}

OpenBucket bucket_open(const Image *image, History *history) {
    return (OpenBucket){image, history, .most_calls = UINT64_MAX, .changed = ARRAY_OF(uint32_t),
                        .deaths = g_hash_table_new(NULL, NULL)};
}

void bucket_clear(OpenBucket *bucket) {
    g_array_unref(bucket->changed);
    g_hash_table_unref(bucket->deaths);
}

/* A checkpoint has no chart, so one is drawn from these. */
static void note_highs(const OpenBucket *bucket) {
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        Domain *domain = bucket->history->domains[number];
        if (!domain) continue;
        g_array_set_size(domain->bucket_highs, bucket->number);
        g_array_append_val(domain->bucket_highs, domain->interval_peak);
        domain->interval_peak = domain_measure(domain, domain->live);
    }
}

void bucket_end(OpenBucket *bucket, Stop stop) {
    History *history = bucket->history;
    if (bucket->number == MOST_BUCKETS) return;
    if (history->is_for_checkpoint) note_highs(bucket);
    FOR_EACH_VALUE (uint32_t, number, bucket->changed) {
        Account *account = account_at(bucket, *number);
        Amount live = account->now.live;
        series_add(&account->levels,
                   (Point){bucket->number, domain_measure(history->domains[account->domain], live),
                           live.blocks});
        if (account->calls)
            APPEND(Calls, history->calls, *number - 1, bucket->number, bucket->number,
                   (float)account->calls);
        account->most_estimated = MAX(account->most_estimated, account->estimated);
        account->calls = 0;
        account->in_bucket = false;
    }
    g_array_set_size(bucket->changed, 0);
    g_hash_table_remove_all(bucket->deaths);
    double earlier = bucket->number ? AT(Bucket, history->buckets, bucket->number - 1).end : 0;
    APPEND(Bucket, history->buckets, MAX(stop.time, earlier), stop.label);
    bucket->calls = 0;
    bucket->number++;
}

static void *death_key(uint32_t number, uint16_t born) {
    return GSIZE_TO_POINTER((gsize)number << 16 | born);
}

static Death *death_of(OpenBucket *bucket, uint32_t number, uint16_t born) {
    GArray *deaths = account_at(bucket, number)->deaths;
    if (!deaths) deaths = account_at(bucket, number)->deaths = ARRAY_OF(Death);
    /* Few of an account's blocks die in one bucket, as a rule, so the latest are searched first. */
    guint searched = 0;
    for (; searched < MIN(deaths->len, SEARCHED_DEATHS); searched++) {
        Death *death = &AT(Death, deaths, deaths->len - 1 - searched);
        if (death->died != bucket->number) break;
        if (death->born == born) return death;
    }
    if (searched == SEARCHED_DEATHS) {
        guint place =
            GPOINTER_TO_UINT(g_hash_table_lookup(bucket->deaths, death_key(number, born)));
        if (place) return &AT(Death, deaths, place - 1);
        guint leaving = deaths->len - SEARCHED_DEATHS;
        g_hash_table_insert(bucket->deaths, death_key(number, AT(Death, deaths, leaving).born),
                            GUINT_TO_POINTER(leaving + 1));
    }
    APPEND(Death, deaths, born, bucket->number);
    return &AT(Death, deaths, deaths->len - 1);
}

void bucket_add_death(OpenBucket *bucket, uint32_t number, uint16_t born, Amount change) {
    const Domain *domain = bucket->history->domains[account_at(bucket, number)->domain];
    Death *death = death_of(bucket, number, born);
    death->level -= domain_level(domain, domain_measure(domain, change));
    death->blocks -= (float)change.blocks / BLOCK_UNIT;
}

/* The bucket of the site's first call, or `since` if that is later. */
static uint16_t first_possible(const OpenBucket *bucket, const Account *account, uint16_t since) {
    const float *ticks = sparse_find(&bucket->image->first_calls, sizeof *ticks, account->site);
    double time = image_seconds(bucket->image, ticks ? *ticks : 0);
    while (since < bucket->number && AT(Bucket, bucket->history->buckets, since).end < time)
        since++;
    return since;
}

void bucket_count_folded(OpenBucket *bucket, Folded *folded) {
    for (uint32_t i = 0; i < folded->count; i++) {
        uint32_t number = folded->tallies[i].account, calls = folded->tallies[i].calls;
        Account *account = account_at(bucket, number);
        if (folded->since == bucket->number) {
            bucket_touch(bucket, account, number);
            account->calls += calls;
            bucket->calls += calls;
        } else if (calls) {
            APPEND(Calls, bucket->history->calls, number - 1,
                   first_possible(bucket, account, folded->since), bucket->number, (float)calls);
        }
    }
    folded->count = 0;
    folded->since = bucket->number;
}
