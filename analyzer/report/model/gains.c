/* What a span has *kept*: memory that it gained, though not at a steady rate. That is no leak in
 * a job's loop. In a notebook, where each step runs once, it is what the user asks about. */
#include "report/model/internal.h"

#include "base/domain_names.h"

#include <math.h>

enum { LEAST_BYTES = 256 << 10, MOST_ACCOUNTS = 500 };
/* Growth has been given back if less than this share of it is left. */
#define LEFT_OVER_SHARE 0.01

typedef struct {
    const Account *account;
    double bytes, blocks;
} Gain;

static Gain gain_of(const History *history, const Account *account) {
    Point first = {0}, last = {0};
    for (SeriesReader reader = series_read(account->levels);
         series_next(&reader) && reader.point.index < history->buckets->len;)
        *(reader.point.index ? &last : &first) = reader.point;
    if (!last.index) return (Gain){account};
    return (Gain){account, (double)(last.level - first.level),
                  (double)(last.blocks - first.blocks) / BLOCK_UNIT};
}

static int by_bytes(const void *a, const void *b) {
    return COMPARE(((const Gain *)b)->bytes, ((const Gain *)a)->bytes);
}

/* A cell may fill a list that a later one drops. */
static void drop_given_back(Recorded *recorded) {
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    GPtrArray *findings = recorded->verdicts.findings;
    g_autofree double *kept = g_new0(double, findings->len + 1);
    for (guint i = 0; i < findings->len; i++)
        FOR_EACH_VALUE (uint32_t, site, ((Finding *)findings->pdata[i])->sites)
            g_hash_table_insert(owners, GUINT_TO_POINTER(*site), &kept[i]);
    FOR_EACH_VALUE (Account, account, recorded->history->accounts) {
        double *sum = g_hash_table_lookup(owners, GUINT_TO_POINTER(account->site));
        if (!sum) continue;
        Gain gain = gain_of(recorded->history, account);
        *sum += recorded->history->domains[account->domain]->handles ? gain.blocks : gain.bytes;
    }
    for (guint i = findings->len; i--;) {
        const Finding *finding = findings->pdata[i];
        if (kept[i] < LEFT_OVER_SHARE * finding->growth.live) g_ptr_array_remove_index(findings, i);
    }
}

/* Of the accounts that no finding has, the largest first. */
static GArray *large_gains(const Recorded *recorded) {
    const History *history = recorded->history;
    g_autoptr(GHashTable) taken = findings_by_site(recorded);
    GArray *gains = ARRAY_OF(Gain);
    for (guint i = 0; i < history->accounts->len; i++) {
        const Account *account = &AT(Account, history->accounts, i);
        const Domain *domain = history_domain(history, account->domain, recorded->options->domain);
        Gain gain = gain_of(history, account);
        if (domain && !domain->handles && gain.bytes >= LEAST_BYTES &&
            !AT(guint, recorded->verdicts.suppressions, i) &&
            !g_hash_table_contains(taken, GUINT_TO_POINTER(account->site)))
            g_array_append_val(gains, gain);
    }
    g_array_sort(gains, by_bytes);
    return g_array_set_size(gains, MIN(gains->len, MOST_ACCOUNTS));
}

static Finding *finding_of(const Recorded *recorded, const Gain *gain, const Stack *stack) {
    const GArray *buckets = recorded->history->buckets;
    double start = AT(Bucket, buckets, 0).end, end = AT(Bucket, buckets, buckets->len - 1).end;
    Growth growth = {.per_second = gain->bytes / (end - start),
                     .per_working_second = gain->bytes / (end - start),
                     .blocks_per_second = gain->blocks / (end - start),
                     .per_iteration = NAN,
                     .blocks_per_iteration = NAN,
                     .per_pass = NAN,
                     .live = gain->bytes,
                     .live_blocks = gain->blocks,
                     .estimated = fmin((double)gain->account->most_estimated, gain->bytes),
                     .kept = gain->bytes};
    Finding *finding = finding_new((Finding){
        .evidence = {VERDICT_INCONCLUSIVE, .other_cause = "it was kept, but does not grow steadily",
                     .other_remedy = "Repeat that work, to see whether it is kept again."},
        .domain = recorded->history->domains[gain->account->domain]->name,
        .device = gain->account->device,
        .stack = stack,
        .shared_frames = stack->depth,
        .stacks = 1,
        .allocations = (double)gain->account->now.allocations / BLOCK_UNIT,
        .growth = growth,
        .start = start,
        .end = end,
    });
    g_array_append_val(finding->sites, gain->account->site);
    APPEND(Share, finding->shares, recorded->process->name, growth, start, end);
    return finding;
}

void find_gains(Recorded *recorded) {
    if (recorded->history->buckets->len < 2) return;
    drop_given_back(recorded);
    g_autoptr(GArray) gains = large_gains(recorded);
    FOR_EACH_VALUE (Gain, gain, gains) {
        const Stack *stack =
            namer_stack(recorded->namer, gain->account->site, recorded->options->all_frames);
        if (!stack_has(stack, IS_IMPORT))
            g_ptr_array_add(recorded->verdicts.findings, finding_of(recorded, gain, stack));
    }
}
