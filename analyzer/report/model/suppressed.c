/* What each suppression hides. Its sites are judged as any others are, and then only summed. */
#include "report/model/internal.h"

#include "report/verdict/workers.h"

void tally_suppressed(Recorded *recorded) {
    const History *history = recorded->history;
    /* An exec gives everything back. */
    if (recorded->image->header.ended == END_EXEC) return;
    for (guint i = 0; i < history->accounts->len; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        const Domain *domain = history->domains[account->domain];
        guint suppression = AT(guint, recorded->verdicts.suppressions, i);
        if (suppression && account->now.live.blocks)
            APPEND(Hidden, recorded->hidden, suppression, domain->name,
                   .unfreed = domain_level(domain, domain_measure(domain, account->now.live)));
    }
}

/* A row in the making. */
typedef struct {
    Hidden sum;
    GPtrArray *findings;
} Tally;

static guint hash_tally(const void *tally) {
    const Hidden *sum = &((const Tally *)tally)->sum;
    return sum->suppression ^ g_str_hash(sum->domain);
}

static gboolean is_same_tally(const void *a, const void *b) {
    const Hidden *first = &((const Tally *)a)->sum, *second = &((const Tally *)b)->sum;
    return first->suppression == second->suppression && g_str_equal(first->domain, second->domain);
}

static void free_tally(void *tally) {
    g_ptr_array_unref(((Tally *)tally)->findings);
    g_free(tally);
}

static Tally *tally_for(GHashTable *tallies, guint suppression, const char *domain) {
    Tally wanted = {{suppression, domain}}, *tally = g_hash_table_lookup(tallies, &wanted);
    if (tally) return tally;
    wanted.findings = g_ptr_array_new();
    g_hash_table_add(tallies, tally = g_memdup2(&wanted, sizeof wanted));
    return tally;
}

static bool holds_handles(const Report *report, const char *domain) {
    FOR_EACH (Process, process, report->processes) {
        const Usage *usage = process_usage(process, domain);
        if (usage) return usage->handles;
    }
    return false;
}

static Suppressed row_of(const Report *report, const Tally *tally, const Suppressions *all) {
    const Suppression *entry = all->entries->pdata[tally->sum.suppression - 1];
    return (Suppressed){entry->name,
                        entry->file,
                        entry->line,
                        tally->sum,
                        holds_handles(report, tally->sum.domain),
                        merge_all(tally->findings)};
}

static int by_importance(const void *a, const void *b) {
    const Suppressed *first = a, *second = b;
    if (!first->growth != !second->growth) return first->growth ? -1 : 1;
    return (first->growth ? finding_order(first->growth, second->growth) : 0)
               ?: COMPARE(second->hidden.unfreed, first->hidden.unfreed)
                      ?: COMPARE(first->hidden.suppression, second->hidden.suppression)
                             ?: g_strcmp0(first->hidden.domain, second->hidden.domain);
}

void gather_suppressed(Report *report, const GPtrArray *all_recorded,
                       const Suppressions *suppressions) {
    g_autoptr(GHashTable) tallies =
        g_hash_table_new_full(hash_tally, is_same_tally, free_tally, NULL);
    FOR_EACH (Recorded, recorded, all_recorded) {
        FOR_EACH_VALUE (Hidden, hidden, recorded->hidden) {
            Hidden *sum = &tally_for(tallies, hidden->suppression, hidden->domain)->sum;
            sum->unfreed += hidden->unfreed, sum->lost += hidden->lost;
        }
        FOR_EACH (Finding, finding, recorded->verdicts.suppressed)
            if (finding->is_material)
                g_ptr_array_add(tally_for(tallies, finding->suppression, finding->domain)->findings,
                                finding);
    }
    g_array_set_size(report->suppressed, 0);
    g_autoptr(GList) each = g_hash_table_get_keys(tallies);
    for (const GList *at = each; at; at = at->next) {
        Suppressed row = row_of(report, at->data, suppressions);
        g_array_append_val(report->suppressed, row);
    }
    g_array_sort(report->suppressed, by_importance);
}
