#include "replay/joins.h"

/* `into[n]` is the new number of bucket n, for the open bucket too. `open` is the new open one. */
typedef struct {
    uint16_t *into, open;
} Joins;

static void join_levels(Account *account, const Joins *joins) {
    g_autofree Series *old = g_steal_pointer(&account->levels);
    SeriesReader reader = series_read(old);
    for (bool more = series_next(&reader); more;) {
        Point point = reader.point;
        point.index = joins->into[point.index];
        more = series_next(&reader);
        bool is_last = !more || joins->into[reader.point.index] != point.index;
        if (is_last && point.index < joins->open) series_add(&account->levels, point);
    }
}

static int by_death(const void *a, const void *b) {
    const Death *first = a, *second = b;
    return COMPARE(first->died, second->died) ?: COMPARE(first->born, second->born);
}

/* A block that now dies in the bucket of its birth leaves no trace. */
static void join_deaths(Account *account, const Joins *joins) {
    GArray *deaths = account->deaths;
    if (!deaths) return;
    FOR_EACH_VALUE (Death, death, deaths)
        death->born = joins->into[death->born], death->died = joins->into[death->died];
    g_array_sort(deaths, by_death);
    guint count = 0;
    FOR_EACH_VALUE (Death, death, deaths) {
        Death *last = count ? &AT(Death, deaths, count - 1) : NULL;
        if (last && by_death(last, death) == 0)
            last->level += death->level, last->blocks += death->blocks;
        else if (death->born != death->died)
            AT(Death, deaths, count++) = *death;
    }
    g_array_set_size(deaths, count);
    if (!count) g_clear_pointer(&account->deaths, g_array_unref);
}

static int by_account(const void *a, const void *b) {
    const Calls *first = a, *second = b;
    return COMPARE(first->account, second->account) ?: COMPARE(first->first, second->first) ?: COMPARE(first->last, second->last);
}

static void join_calls(GArray *all, const Joins *joins) {
    FOR_EACH_VALUE (Calls, calls, all)
        calls->first = joins->into[calls->first], calls->last = joins->into[calls->last];
    g_array_sort(all, by_account);
    guint count = 0;
    FOR_EACH_VALUE (Calls, calls, all) {
        if (count && by_account(&AT(Calls, all, count - 1), calls) == 0)
            AT(Calls, all, count - 1).count += calls->count;
        else
            AT(Calls, all, count++) = *calls;
    }
    g_array_set_size(all, count);
}

static void join_highs(Domain *domain, const Joins *joins, guint buckets) {
    g_autoptr(GArray) old = domain->bucket_highs;
    domain->bucket_highs = g_array_set_size(ARRAY_OF(int64_t), joins->open + 1);
    for (guint i = 0; i < MIN(old->len, buckets); i++) {
        int64_t *high = &AT(int64_t, domain->bucket_highs, joins->into[i]);
        *high = MAX(*high, AT(int64_t, old, i));
    }
    g_array_set_size(domain->bucket_highs, joins->open);
}

static void renumber_births(Ledger *ledger, const uint16_t *into) {
    for (LiveBlocks *live = ledger->blocks; live < ledger->blocks + TRACE_MAX_DOMAINS; live++)
        for (size_t i = 0; i < live->capacity; i++) live->slots[i].born = into[live->slots[i].born];
    for (GTreeNode *node = g_tree_node_first(ledger->mappings.tree); node;
         node = g_tree_node_next(node)) {
        Range *range = g_tree_node_value(node);
        range->born = into[range->born];
    }
    FOR_EACH_VALUE (ThreadMemory, thread, ledger->threads) {
        uint16_t *births[] = {&thread->moving.born, &thread->acquired.born, &thread->remapped.born,
                              &thread->folded.since};
        for (size_t i = 0; i < G_N_ELEMENTS(births); i++) *births[i] = into[*births[i]];
        for (int i = 0; i < UNDO_DEPTH; i++)
            thread->released[i].born = into[thread->released[i].born];
    }
}

void join_buckets(Ledger *ledger, const bool *is_kept) {
    History *history = ledger->history;
    guint count = history->buckets->len;
    Joins joins = {g_new(uint16_t, count + 1)};
    for (guint i = 0; i <= count; i++) {
        joins.into[i] = joins.open;
        if (i < count && is_kept[i])
            AT(Bucket, history->buckets, joins.open++) = AT(Bucket, history->buckets, i);
    }
    g_array_set_size(history->buckets, joins.open);
    ledger->bucket.number = history->compacted_buckets = joins.open;

    FOR_EACH_VALUE (Account, account, history->accounts)
        join_levels(account, &joins), join_deaths(account, &joins);
    join_calls(history->calls, &joins);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++)
        if (history->domains[number]) join_highs(history->domains[number], &joins, count);
    renumber_births(ledger, joins.into);
    g_free(joins.into);
}
