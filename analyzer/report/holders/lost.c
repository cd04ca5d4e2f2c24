/* Lists the blocks that nothing points to, by the site of the one that each hangs from. */
#include "report/holders/internal.h"

#include "base/domain_names.h"

#include <math.h>

typedef struct {
    const Holdings *holdings;
    const char *domain;
    const Suppressions *suppressions;
    GArray *hidden, *losses;
} Lister;

static bool tells(const Holdings *holdings, const Snapshot *snapshot) {
    return !snapshot->unread && !holdings->image->header.sample_interval;
}

static const Snapshot *last_of(const Holdings *holdings) {
    const GArray *snapshots = holdings->snapshots;
    for (guint i = snapshots->len; i--;)
        if (tells(holdings, &AT(Snapshot, snapshots, i))) return &AT(Snapshot, snapshots, i);
    return NULL;
}

static const char *domain_of(const Holdings *holdings, uint32_t site) {
    const Definition *definition = image_definition(holdings->image, site, NOTE_SITE);
    return definition ? g_intern_string(holdings->image->domains[site_domain(definition)] ?: "?")
                      : NULL;
}

static guint suppression_of(const Lister *lister, uint32_t site) {
    const Definition *definition = image_definition(lister->holdings->image, site, NOTE_SITE);
    return definition ? suppressions_hide(lister->suppressions, lister->holdings->namer, site,
                                          site_call(definition))
                      : 0;
}

static double time_of(const Holdings *holdings, const Snapshot *snapshot) {
    return image_seconds(holdings->image, (double)snapshot->ticks);
}

/* At the exit the program has dropped its tables, so an earlier snapshot must tell. */
static void ask_earlier(const Holdings *holdings, const Snapshot *last, LostBlocks *lost) {
    lost->when = LOST_SOMETIME;
    for (const Snapshot *earlier = last; earlier-- != (Snapshot *)holdings->snapshots->data;) {
        double balance = 0; /* its lost blocks, less the others */
        FOR_EACH_VALUE (HeldNode, node, earlier->nodes)
            if (node->kind == HELD_SITE && node->site == lost->head) {
                const HeldNode *holder = node_holder(earlier, node);
                balance += (holder->kind == HELD_LOST && holder->loss == LOSS_DROPPED ? 1 : -1) *
                           (double)node->blocks;
            }
        if (balance > 1 && !earlier->ran_on)
            lost->when = LOST_IN_WORK, lost->time = time_of(holdings, earlier);
        if (balance < -1) lost->when = LOST_AT_ONCE;
        if (lost->when != LOST_SOMETIME) return;
    }
}

/* A snapshot of a process that ran on can miss a pointer that moves. An object that counts a
 * reference too many was never in a table. */
static void tell_when(const Holdings *holdings, const Snapshot *snapshot, const HeldNode *head,
                      LostBlocks *lost) {
    LossKind kind = node_holder(snapshot, head)->loss;
    bool is_at_exit =
        snapshot->at_exit ||
        (holdings->is_asked && holdings->image->header.ended == END_EXIT && lost->is_last);
    lost->time = time_of(holdings, snapshot);
    if (!head->site || snapshot->ran_on || head->chain || head->blocks < LOST_AGAIN) return;
    if (kind == LOSS_DROPPED && is_at_exit)
        ask_earlier(holdings, snapshot, lost);
    else if (kind == LOSS_DROPPED || kind == LOSS_FORGOTTEN || kind == LOSS_HIDDEN)
        lost->when = LOST_IN_WORK, lost->time = kind == LOSS_DROPPED ? lost->time : 0;
}

/* The nodes of one site under one head are summed. Returns the sum. */
static LostBlocks *sum_for(GHashTable *places, GArray *losses, LostBlocks key) {
    void *name =
        GSIZE_TO_POINTER((gsize)key.site << 32 | key.head << 3 | key.is_head << 2 | key.when);
    if (!g_hash_table_contains(places, name)) {
        g_hash_table_insert(places, name, GUINT_TO_POINTER(losses->len));
        g_array_append_val(losses, key);
    }
    return &AT(LostBlocks, losses, GPOINTER_TO_UINT(g_hash_table_lookup(places, name)));
}

static void add_snapshot(const Lister *lister, const Snapshot *snapshot) {
    const Holdings *holdings = lister->holdings;
    const GArray *nodes = snapshot->nodes;
    bool is_last = snapshot == last_of(holdings);
    g_autofree const HeldNode **heads = g_new0(const HeldNode *, nodes->len + 1);
    g_autofree guint *hidden_by = g_new0(guint, nodes->len + 1);
    g_autofree LostBlocks *told = g_new0(LostBlocks, nodes->len + 1); /* of each head */
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i), *holder = node_holder(snapshot, node);
        if (node->kind != HELD_SITE) continue;
        heads[i] =
            holder->kind == HELD_LOST && holder->loss < LOSS_GARBAGE ? node : heads[node->holder];
        if (!heads[i]) continue;
        /* As in LeakSanitizer, what a suppressed block holds is suppressed too. */
        hidden_by[i] = hidden_by[node->holder] ?: suppression_of(lister, node->site);
        const char *domain = domain_of(holdings, node->site);
        if (!domain || !domain_matches(lister->domain, domain) || domain_is_os(domain)) continue;
        if (hidden_by[i]) {
            if (is_last)
                APPEND(Hidden, lister->hidden, hidden_by[i], domain, .lost = (double)node->bytes);
            continue;
        }
        LostBlocks key = {node->site, heads[i]->site ?: node->site,
                          node == heads[i] || !heads[i]->site, is_last};
        const LostBlocks *of_head = &told[heads[i] - (HeldNode *)nodes->data];
        if (node == heads[i]) tell_when(holdings, snapshot, node, &key), told[i] = key;
        key.when = of_head->when, key.time = of_head->time;
        LostBlocks *sum = sum_for(places, lister->losses, key);
        sum->bytes += (double)node->bytes, sum->blocks += (double)node->blocks;
    }
}

GArray *holdings_losses(const Holdings *holdings, const char *domain,
                        const Suppressions *suppressions, GArray *hidden) {
    Lister lister = {holdings, domain, suppressions, hidden, ARRAY_OF(LostBlocks)};
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots)
        if (tells(holdings, snapshot)) add_snapshot(&lister, snapshot);
    return lister.losses;
}

Lost holdings_lost(const Holdings *holdings, const GArray *losses) {
    const Snapshot *last = last_of(holdings);
    if (!last) return (Lost){0};
    /* Only a snapshot at exit, with new blocks cleared, can say how much is lost in all. */
    Lost lost = {holdings->is_asked && !holdings->last_failed &&
                     last == &AT(Snapshot, holdings->snapshots, holdings->snapshots->len - 1),
                 time_of(holdings, last), .stacks = ARRAY_OF(LostStack)};
    FOR_EACH_VALUE (LostBlocks, blocks, losses) {
        if (!blocks->is_last) continue;
        lost.bytes += blocks->bytes;
        APPEND(LostStack, lost.stacks, namer_stack(holdings->namer, blocks->head, false),
               domain_of(holdings, blocks->head), blocks->is_head * blocks->bytes,
               blocks->is_head * blocks->blocks, !blocks->is_head * blocks->bytes,
               .site = blocks->head);
    }
    return lost;
}
