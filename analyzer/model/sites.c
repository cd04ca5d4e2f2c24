#include "model/sites.h"

typedef struct {
    const Account *account;
    Totals shown;
    Amount peak;
    Amount rank;
} Entry;

static int64_t whole_blocks(int64_t fractions) { return (fractions + BLOCK_UNIT / 2) / BLOCK_UNIT; }

static Totals shown_totals(const Report *report, const Replay *replay, guint index) {
    const Account *account = &AT(Account, replay->ledger->accounts, index);
    Totals totals = account->now;
    if (report->options.at.kind == MOMENT_PEAK)
        totals.live = ledger_at_peak(replay->ledger, account);
    else if (replay->moment)
        totals = index < replay->moment->len ? AT(Totals, replay->moment, index) : (Totals){0};
    return totals;
}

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
    return g_direct_hash(((Site *)site)->stack) / 8 + ((Site *)site)->domain;
}

static gboolean same_site(const void *a, const void *b) {
    const Site *first = a, *second = b;
    return first->stack == second->stack && first->domain == second->domain &&
           first->device == second->device;
}

static void free_site(void *site) {
    g_ptr_array_unref(((Site *)site)->accounts);
    g_free(site);
}

static void add_entry(Site *site, const Entry *entry, uint8_t verdict) {
    site->suppressed |= verdict == SUPPRESSED;
    if (verdict != SUPPRESSED) site->verdict = MAX(site->verdict, verdict);
    site->live_bytes += entry->shown.live.bytes;
    site->live_blocks += whole_blocks(entry->shown.live.blocks);
    site->allocations += whole_blocks(entry->shown.allocations);
    site->allocated_bytes += entry->shown.allocated_bytes;
    site->peak_bytes += entry->peak.bytes;
    site->peak_blocks += whole_blocks(entry->peak.blocks);
    g_ptr_array_add(site->accounts, (void *)entry->account);
}

GPtrArray *process_sites(const Report *report, const Process *process, SiteQuery query) {
    const Ledger *ledger = process->replay->ledger;
    g_autoptr(GArray) entries = ARRAY_OF(Entry);
    for (guint i = 0; i < ledger->accounts->len; i++) {
        const Account *account = &AT(Account, ledger->accounts, i);
        if (query.domain < 0 ? !report_shows(report, process, account->domain)
                             : account->domain != query.domain)
            continue;
        Entry entry = {account,
                       shown_totals(report, process->replay, i),
                       ledger_at_peak(ledger, account),
                       {0}};
        entry.rank = query.at_peak ? entry.peak : entry.shown.live;
        if (query.most ? entry.rank.blocks > 0 : account->now.allocations > 0)
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, entries_by_rank);
    if (query.most && entries->len > query.most) g_array_set_size(entries, query.most);

    GPtrArray *sites = g_ptr_array_new_with_free_func(free_site);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site);
    FOR_EACH_VALUE (Entry, entry, entries) {
        const Account *account = entry->account;
        Site key = {namer_stack(process->namer, account->site, report->options.all_frames),
                    .domain = account->domain, .device = account->device};
        Site *site = g_hash_table_lookup(known, &key);
        if (!site) {
            key.accounts = g_ptr_array_new();
            g_ptr_array_add(sites, site = g_memdup2(&key, sizeof key));
            g_hash_table_add(known, site);
        }
        add_entry(site, entry,
                  process->verdicts->data[account - (Account *)ledger->accounts->data]);
    }
    g_ptr_array_sort_with_data(sites, sites_by_rank, &query.at_peak);
    return sites;
}

void site_add_history(const Process *process, const Site *site, double *levels) {
    const Replay *replay = process->replay;
    double unit = replay->ledger->domains[site->domain]->handles ? BLOCK_UNIT : 1;
    FOR_EACH (Account, account, site->accounts) {
        SeriesReader reader = series_read(account->history);
        bool more = series_next(&reader);
        int64_t level = 0;
        for (guint i = 0; i < replay->charted; i++) {
            if (more && reader.point.index == i)
                level = reader.point.level, more = series_next(&reader);
            levels[i] += (double)level / unit;
        }
    }
}
