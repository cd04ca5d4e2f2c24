#include "replay/history.h"

#include "base/domain_names.h"

#include <math.h>

History *history_new(void) {
    History *history = g_new(History, 1);
    *history = (History){
        .accounts = ARRAY_OF(Account),
        .resident = ARRAY_OF(ResidentPoint),
        .pages = ARRAY_OF(PagePoint),
        .areas = ARRAY_OF(AreaPoint),
        .buckets = ARRAY_OF(Bucket),
        .calls = ARRAY_OF(Calls),
        .thread_ends = ARRAY_OF(double),
        .stops = ARRAY_OF(Stop),
        .chart_times = ARRAY_OF(double),
        .moment_time = INFINITY,
    };
    history_add_domain(history, DOMAIN_HEAP, false)->name = domain_rows[ROW_HEAP].name;
    return history;
}

Domain *history_add_domain(History *history, uint8_t number, bool handles) {
    Domain domain = {.handles = handles,
                     .level = ARRAY_OF(double),
                     .high = ARRAY_OF(double),
                     .devices = ARRAY_OF(DeviceLevel),
                     .bucket_highs = ARRAY_OF(int64_t)};
    return history->domains[number] = g_memdup2(&domain, sizeof domain);
}

void history_drop_accounts(History *history) {
    FOR_EACH_VALUE (Account, account, history->accounts) {
        g_free(account->levels);
        g_clear_pointer(&account->deaths, g_array_unref);
        g_free(account->chart);
    }
    GArray *lists[] = {history->accounts, history->buckets, history->calls, history->stops};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) g_free(g_array_steal(lists[i], NULL));
    g_clear_pointer(&history->moment, g_array_unref);
    history->compacted_buckets = 0;
}

void history_free(History *history) {
    history_drop_accounts(history);
    g_array_unref(history->thread_ends);
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        Domain *domain = history->domains[number];
        if (!domain) continue;
        g_array_unref(domain->level);
        g_array_unref(domain->high);
        g_array_unref(domain->devices);
        g_array_unref(domain->bucket_highs);
        g_free(domain);
    }
    g_array_unref(history->accounts);
    g_array_unref(history->resident);
    g_array_unref(history->areas);
    g_array_unref(history->pages);
    g_array_unref(history->buckets);
    g_array_unref(history->calls);
    g_array_unref(history->stops);
    g_array_unref(history->chart_times);
    g_free(history);
}

const Domain *history_domain(const History *history, int number, const char *wanted) {
    const Domain *domain = history->domains[number];
    return domain && domain->name && domain_matches(wanted, domain->name) ? domain : NULL;
}

Amount history_at_peak(const History *history, const Account *account) {
    bool is_current = account->peak_seen == history->domains[account->domain]->peak_number;
    return is_current ? account->at_peak : account->now.live;
}

Totals history_at_moment(const History *history, guint index) {
    if (!history->moment) return AT(Account, history->accounts, index).now;
    return index < history->moment->len ? AT(Totals, history->moment, index) : (Totals){0};
}

ResidentPoint history_resident_at(const History *history, double time) {
    const ResidentPoint *found = NULL;
    FOR_EACH_VALUE (ResidentPoint, point, history->resident)
        if (point->total > 0 && (!found || point->time <= time)) found = point;
    return found ? *found : (ResidentPoint){0};
}

PagePoint history_pages_at(const History *history, double time) {
    const PagePoint *points = (PagePoint *)history->pages->data;
    guint low = 0, high = history->pages->len;
    if (!high) return (PagePoint){0};
    while (high - low > 1)
        *(points[(low + high) / 2].time <= time ? &low : &high) = (low + high) / 2;
    PagePoint point = points[low];
    if (time <= point.time || high == history->pages->len) return point;
    double share = (time - point.time) / (points[high].time - point.time);
    point.lazy += share * (points[high].lazy - point.lazy);
    point.inherited += share * (points[high].inherited - point.inherited);
    point.copied += share * (points[high].copied - point.copied);
    return point;
}

/* What a fork's allocators had at its start is its parent's. After an attach they explain nothing.
 */
double history_fragments(const History *history, const ResidentPoint *point) {
    enum { BLOCK_OVERHEAD = 16 };
    if (history->was_attached) return 0;
    double room = fmin(point->allocator_mapped + point->mapped - point->mappings,
                       point->charged - point->shared_resident),
           used = point->heap + BLOCK_OVERHEAD * (double)point->from_malloc.blocks / BLOCK_UNIT;
    for (guint i = 0; history->has_older_heap && i < history->resident->len; i++) {
        const ResidentPoint *first = &AT(ResidentPoint, history->resident, i);
        if (first->allocator_mapped <= 0) continue;
        used += fmax(fmin(first->allocator_mapped, first->charged) - first->heap, 0);
        break;
    }
    return fmax(room - used, 0);
}
