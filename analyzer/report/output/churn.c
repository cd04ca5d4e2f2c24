#include "report/output/churn.h"

#include "base/format.h"
#include "report/output/labels.h"
#include "report/output/text_finding.h"

static int by_calls(const void *a, const void *b) {
    return COMPARE((*(Churn **)b)->calls, (*(Churn **)a)->calls);
}

static int by_short_lived(const void *a, const void *b) {
    return COMPARE((*(Churn **)b)->short_lived, (*(Churn **)a)->short_lived);
}

static void add_site(Churn *sum, const Site *site) {
    sum->calls += (double)site->allocations;
    sum->bytes += (double)site->allocated_bytes;
    sum->short_lived += (double)site->short_lived;
}

GPtrArray *churn_of(const Report *report, Churn *total) {
    GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    *total = (Churn){0};
    FOR_EACH (Process, process, report->processes)
        FOR_EACH (Site, site, process->sites) {
            if (site->usage->handles || !site->allocations) continue;
            Churn *churn = g_hash_table_lookup(by_stack, site->stack);
            if (!churn) {
                g_ptr_array_add(all, churn = g_memdup2(&(Churn){site->stack}, sizeof *churn));
                g_hash_table_insert(by_stack, (void *)site->stack, churn);
            }
            add_site(churn, site);
            add_site(total, site);
        }
    g_ptr_array_sort(all, by_calls);
    return all;
}

static void put_ranking(Screen *screen, const GPtrArray *all, guint most, bool by_lives) {
    for (guint i = 0; i < MIN(all->len, most); i++) {
        TEXT_SCOPE;
        const Churn *churn = all->pdata[i];
        if (by_lives && churn->short_lived <= 0) break;
        put(screen, BOLD, "%s", format_plural(churn->calls, "call"));
        put(screen, PLAIN, ", %s short-lived (%.0f%%), %s in all\n",
            format_count(churn->short_lived), 100 * churn->short_lived / churn->calls,
            format_bytes(churn->bytes));
        if (by_lives)
            put(screen, PLAIN, "    %s\n", stack_summary(churn->stack));
        else
            put_stack(screen, churn->stack);
    }
}

void put_churn(Screen *screen, const Report *report, guint most) {
    Churn total;
    g_autoptr(GPtrArray) all = churn_of(report, &total);
    put(screen, PLAIN, "%s%s allocated %s, from %s. %s of the blocks were short-lived.\n\n",
        report->sampled ? "About " : "", format_plural(total.calls, "call"),
        format_bytes(total.bytes), format_plural(all->len, "stack"),
        format_count(total.short_lived));
    if (!all->len) return;
    put(screen, GREEN, "Most calls\n");
    put_ranking(screen, all, most, false);
    if (total.short_lived <= 0) return;
    g_ptr_array_sort(all, by_short_lived);
    put(screen, PLAIN, "\n");
    put(screen, GREEN, "Most short-lived blocks\n");
    put_ranking(screen, all, most, true);
}
