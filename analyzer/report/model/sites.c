/* Names a process's sites for the report, and sums those whose stacks read the same. */
#include "report/model/internal.h"

G_STATIC_ASSERT((int)CHART_UNIT == (int)BLOCK_UNIT);

typedef struct {
    const Account *account;
    const Usage *usage;
    Totals shown;
    Amount peak;
    Amount rank;
} Entry;

static int64_t whole_blocks(int64_t fractions) { return (fractions + BLOCK_UNIT / 2) / BLOCK_UNIT; }

static int by_amount(Amount a, Amount b) {
    return a.bytes != b.bytes ? COMPARE(b.bytes, a.bytes) : COMPARE(b.blocks, a.blocks);
}

static int entries_by_rank(const void *a, const void *b) {
    return by_amount(((Entry *)a)->rank, ((Entry *)b)->rank);
}

static int sites_by_rank(const void *a, const void *b, void *at_peak) {
    const Site *first = *(Site **)a, *second = *(Site **)b;
    if (*(bool *)at_peak)
        return by_amount((Amount){first->peak_bytes, first->peak_blocks},
                         (Amount){second->peak_bytes, second->peak_blocks});
    return by_amount((Amount){first->live_bytes, first->live_blocks},
                     (Amount){second->live_bytes, second->live_blocks});
}

static guint hash_site(const void *site) {
    return g_direct_hash(((Site *)site)->stack) / 8 + g_direct_hash(((Site *)site)->usage) / 8;
}

static gboolean same_site(const void *a, const void *b) {
    const Site *first = a, *second = b;
    return first->stack == second->stack && first->usage == second->usage &&
           first->device == second->device;
}

static void add_chart(Series **sum, const Series *chart) {
    if (!chart) return;
    int64_t levels[CHART_POINTS] = {0};
    series_add_levels(chart, levels, CHART_POINTS);
    series_add_levels(*sum, levels, CHART_POINTS);
    g_clear_pointer(sum, g_free);
    for (uint32_t i = 0; i < CHART_POINTS; i++) series_add(sum, (Point){i, levels[i]});
}

static void add_entry(Site *site, const Entry *entry, Verdict verdict, bool is_suppressed) {
    site->suppressed |= is_suppressed;
    if (!is_suppressed) site->verdict = MAX(site->verdict, verdict);
    site->is_estimate |= entry->account->most_estimated > 0;
    site->live_bytes += entry->shown.live.bytes;
    site->live_blocks += whole_blocks(entry->shown.live.blocks);
    site->allocations += whole_blocks(entry->shown.allocations);
    site->short_lived += whole_blocks(MIN(entry->account->short_lived, entry->shown.allocations));
    site->allocated_bytes += entry->shown.allocated_bytes;
    site->peak_bytes += entry->peak.bytes;
    site->peak_blocks += whole_blocks(entry->peak.blocks);
    add_chart(&site->chart, entry->account->chart);
}

/* The accounts that the query asks for, largest first. */
static GArray *entries_for(const Recorded *recorded, SiteQuery query) {
    const History *history = recorded->history;
    const Usage *usages[TRACE_MAX_DOMAINS] = {0};
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Domain *domain = history_domain(history, number, NULL);
        if (domain && (!query.domain || g_str_equal(query.domain, domain->name)))
            usages[number] = process_usage(recorded->process, domain->name);
    }
    GArray *entries = ARRAY_OF(Entry);
    for (guint i = 0; i < history->accounts->len; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        if (!usages[account->domain]) continue;
        Entry entry = {account, usages[account->domain], history_at_moment(history, i),
                       history_at_peak(history, account)};
        if (recorded->options->at.kind == MOMENT_PEAK) entry.shown.live = entry.peak;
        entry.rank = query.at_peak ? entry.peak : entry.shown.live;
        if (query.most ? entry.rank.blocks > 0 : account->now.allocations > 0 || account->lineage)
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, entries_by_rank);
    if (query.most && entries->len > query.most) g_array_set_size(entries, query.most);
    return entries;
}

void name_sites(const Recorded *recorded, SiteQuery query) {
    GPtrArray *sites = recorded->process->sites;
    g_ptr_array_set_size(sites, 0);
    g_autoptr(GArray) entries = entries_for(recorded, query);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site),
                          findings = findings_by_site(recorded);
    FOR_EACH_VALUE (Entry, entry, entries) {
        const Account *account = entry->account;
        Site key = {namer_stack(recorded->namer, account->site, recorded->options->all_frames),
                    entry->usage, account->device};
        Site *site = g_hash_table_lookup(known, &key);
        if (!site) {
            g_ptr_array_add(sites, site = g_memdup2(&key, sizeof key));
            g_hash_table_add(known, site);
        }
        size_t index = account - (Account *)recorded->history->accounts->data;
        const Finding *finding = g_hash_table_lookup(findings, GUINT_TO_POINTER(account->site));
        add_entry(site, entry,
                  finding && finding_is_shown(finding) ? finding->verdict
                  : recorded->process->judged          ? VERDICT_BOUNDED
                                                       : VERDICT_INCONCLUSIVE,
                  AT(guint, recorded->verdicts.suppressions, index));
        const GPtrArray *young = recorded->verdicts.young;
        if (index < young->len) add_chart(&site->young, young->pdata[index]);
    }
    g_ptr_array_sort_with_data(sites, sites_by_rank, &query.at_peak);
}
