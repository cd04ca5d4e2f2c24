/* Gives a kind to the bytes that are in no finding, so that a pass can name what it let through. */
#include "report/verdict/internal.h"

#include <math.h>

/* Naming is slow. Only so many of a kind's accounts get a stack, if they have so many bytes. */
enum { MOST_NAMED = 64, LEAST_NAMED = 16 << 10 };
enum { TEARDOWN_BUCKETS = 2 };

typedef struct {
    const Account *account;
    Kind kind;
    double bytes, blocks;
} Entry;

static int by_bytes(const void *a, const void *b) {
    return COMPARE(((const Entry *)b)->bytes, ((const Entry *)a)->bytes);
}

static Kind kind_of(const Account *account, const Verdicts *verdicts, const GArray *loads,
                    double gain) {
    double loaded = 0;
    FOR_EACH_VALUE (Span, load, loads) loaded += climb_of(account, *load).gain;
    return verdicts->workload.skip_reason || loaded > gain / 2 ? KIND_LOADED : KIND_BOUNDED;
}

/* By site: the bytes that it has lost, or all of them if it is in a finding. */
static GHashTable *accounted_for(const Verdicts *verdicts, const GArray *losses) {
    GHashTable *sites = g_hash_table_new(NULL, NULL);
    for (guint i = 0; losses && i < losses->len; i++) {
        const LostBlocks *lost = &AT(LostBlocks, losses, i);
        void *site = GUINT_TO_POINTER(lost->site);
        if (lost->is_last)
            g_hash_table_insert(
                sites, site,
                GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(sites, site)) +
                                 (gsize)lost->bytes));
    }
    FOR_EACH (Finding, finding, verdicts->findings)
        FOR_EACH_VALUE (uint32_t, site, finding->sites)
            g_hash_table_insert(sites, GUINT_TO_POINTER(*site), GSIZE_TO_POINTER(G_MAXSIZE));
    return sites;
}

/* A mapping may be only address space. */
static bool is_untouched(const Work *work, const Account *account, Climb climb) {
    if (account->domain != DOMAIN_MMAP) return false;
    double before = history_resident_at(work->history, work->buckets[climb.span.start].end).total,
           after = history_resident_at(work->history,
                                       work->buckets[MIN(climb.span.end + 1, work->whole.end)].end)
                       .total;
    return after - before < climb.gain / 2;
}

static GArray *entries_of(const Verdicts *verdicts, const Work *work, const Question *question,
                          const GArray *loads) {
    const History *history = work->history;
    Span span = {0, verdicts->workload.skip_reason ? work->whole.end
                                                   : verdicts->workload.loops.span.end};
    g_autoptr(GHashTable) accounted = accounted_for(verdicts, question->losses);
    GArray *entries = ARRAY_OF(Entry);
    for (guint i = 0; i < history->accounts->len; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        const Domain *domain = history_domain(history, account->domain, question->domain);
        if (!domain || domain->handles || AT(guint, verdicts->suppressions, i)) continue;
        /* The last buckets may hold the teardown. */
        Climb climb = climb_of(account, span),
              before = climb_of(account, (Span){0, MAX(0, span.end - TEARDOWN_BUCKETS)});
        if (before.gain > climb.gain) climb = before;
        double gain = climb.gain, rest = gain - (double)GPOINTER_TO_SIZE(g_hash_table_lookup(
                                                    accounted, GUINT_TO_POINTER(account->site)));
        if (rest > 0 && !is_untouched(work, account, climb))
            APPEND(Entry, entries, account, kind_of(account, verdicts, loads, gain), rest,
                   climb.blocks * rest / gain);
    }
    g_array_sort(entries, by_bytes);
    return entries;
}

/* An interpreter runs a loop's first passes another way than the rest, so they have sites of their
 * own, which read the same. Returns whether such a site's bytes were a finding's. */
static bool add_to_finding(const Verdicts *verdicts, const Kept *kept, double blocks) {
    if (kept->kind != KIND_BOUNDED) return false;
    FOR_EACH (Finding, finding, verdicts->findings) {
        if (finding->stack != kept->stack || finding->domain != kept->domain ||
            finding->growth.kept || finding->evidence.trend != VERDICT_GROWING)
            continue;
        finding->growth.live += kept->bytes, finding->growth.live_blocks += blocks;
        finding->growth.estimated += kept->estimated;
        AT(Share, finding->shares, 0).growth = finding->growth;
        return true;
    }
    return false;
}

void list_kept(Verdicts *verdicts, const Work *work, const Question *question,
               const GArray *loads) {
    g_autoptr(GArray) entries = entries_of(verdicts, work, question, loads);
    guint named[KINDS] = {0};
    struct {
        double bytes, estimated;
    } rest[KINDS][TRACE_MAX_DOMAINS] = {0};
    Domain *const *domains = work->history->domains;
    FOR_EACH_VALUE (Entry, entry, entries) {
        double estimated = fmin((double)entry->account->most_estimated, entry->bytes);
        __auto_type unnamed = &rest[entry->kind][entry->account->domain];
        if (entry->bytes < LEAST_NAMED || named[entry->kind]++ >= MOST_NAMED) {
            unnamed->bytes += entry->bytes, unnamed->estimated += estimated;
            continue;
        }
        Kept kept = {entry->kind, domains[entry->account->domain]->name,
                     question->names.stack(question->names.context, entry->account),
                     .bytes = entry->bytes, .estimated = estimated};
        if (!add_to_finding(verdicts, &kept, entry->blocks))
            g_array_append_val(verdicts->kept, kept);
    }
    for (Kind kind = 0; kind < KINDS; kind++)
        for (int domain = 0; domain < TRACE_MAX_DOMAINS; domain++)
            if (rest[kind][domain].bytes > 0)
                APPEND(Kept, verdicts->kept, kind, domains[domain]->name,
                       .bytes = rest[kind][domain].bytes,
                       .estimated = rest[kind][domain].estimated);
}
