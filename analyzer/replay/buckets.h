/* The bucket that replay is filling: which accounts change in it, their calls, and which older
 * blocks die. Accounts are given by number, which is their index plus one. */
#pragma once

#include "replay/history.h"
#include "trace/image.h"

typedef struct {
    const Image *image;
    History *history;
    uint16_t number;
    uint64_t calls, most_calls;
    GArray *changed; /* account numbers */
    GHashTable
        *deaths; /* places in the accounts' `deaths`, by account and birth, but for the latest */
} OpenBucket;

OpenBucket bucket_open(const Image *image, History *history);
void bucket_clear(OpenBucket *bucket);
/* Adds it to the History, and opens the next. */
void bucket_end(OpenBucket *bucket, Stop stop);

/* The last bucket has to last. */
static inline bool bucket_is_full(const OpenBucket *bucket) {
    return bucket->calls >= bucket->most_calls && bucket->number < MOST_BUCKETS / 2;
}

static inline void bucket_touch(OpenBucket *bucket, Account *account, uint32_t number) {
    if (account->in_bucket) return;
    account->in_bucket = true;
    g_array_append_val(bucket->changed, number);
}

/* After bucket_touch. */
static inline void bucket_count_call(OpenBucket *bucket, Account *account) {
    account->calls++;
    bucket->calls++;
}

/* `change` is to the account's live blocks that were born in an earlier bucket. */
void bucket_add_death(OpenBucket *bucket, uint32_t number, uint16_t born, Amount change);

/* The tallies of a thread's last chunk. They were made at some time between that chunk's first
 * event and the next chunk's, so they wait for that. */
typedef struct {
    struct {
        uint32_t account, calls;
    } * tallies;
    uint32_t count, capacity;
    uint16_t since; /* the bucket in which the chunk began */
} Folded;

static inline void folded_add(Folded *folded, uint32_t account, uint32_t calls) {
    if (G_UNLIKELY(folded->count == folded->capacity))
        folded->tallies = g_realloc_n(folded->tallies, folded->capacity += folded->capacity + 8,
                                      sizeof *folded->tallies);
    folded->tallies[folded->count].account = account;
    folded->tallies[folded->count++].calls = calls;
}

void bucket_count_folded(OpenBucket *bucket, Folded *folded);
