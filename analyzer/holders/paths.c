#include "holders/paths.h"

#include "gate/suppress.h"
#include "holders/file.h"

#include <string.h>

struct Holdings {
    GArray *snapshots;
    bool last_failed;
};

Holdings *holdings_read(Image *image) {
    Holdings holdings = {snapshots_read(image), false};
    for (guint i = 0; i < holdings.snapshots->len;) {
        const char *failure = AT(Snapshot, holdings.snapshots, i).failure;
        if ((holdings.last_failed = *failure)) {
            if (!g_ptr_array_find(image->warnings, failure, NULL))
                g_ptr_array_add(image->warnings, (char *)failure);
            g_array_remove_index(holdings.snapshots, i);
        } else {
            i++;
        }
    }
    if (holdings.snapshots->len) return g_memdup2(&holdings, sizeof holdings);
    g_array_unref(holdings.snapshots);
    return NULL;
}

void holdings_free(Holdings *holdings) {
    g_array_unref(holdings->snapshots);
    g_free(holdings);
}

/* Handles have no bytes. */
static double weight(const HeldNode *node) {
    return (double)(node->bytes ? node->bytes : node->blocks);
}

static const HeldNode *root_of(const GArray *nodes, const HeldNode *node) {
    while (node->kind == HELD_SITE) node = &AT(HeldNode, nodes, node->holder);
    return node;
}

static bool is_among(const HeldNode *node, GHashTable *sites) {
    return node->kind == HELD_SITE && g_hash_table_contains(sites, GUINT_TO_POINTER(node->site));
}

typedef struct {
    double held, lost, lost_bytes;
} Split;

static Split split_of(const Snapshot *snapshot, GHashTable *sites) {
    Split split = {0};
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes) {
        if (!is_among(node, sites)) continue;
        if (root_of(snapshot->nodes, node)->kind == HELD_ROOT)
            split.held += weight(node);
        else
            split.lost += weight(node), split.lost_bytes += (double)node->bytes;
    }
    return split;
}

typedef struct {
    guint node;
    double weight;
} Trail;

static Hop hop_for(const Process *process, const HeldNode *node) {
    if (node->kind == HELD_ROOT) return (Hop){.root = node->name};
    return (Hop){namer_stack(process->namer, node->site, false), *node->name ? node->name : NULL,
                 NULL, node->chain};
}

static bool same_hop(const Hop *a, const Hop *b) {
    return a->stack == b->stack && a->type == b->type && a->root == b->root;
}

/* Of the trails' present nodes, finds the hop that carries the most, and keeps only its trails. */
static Hop follow_heaviest(const Process *process, const GArray *nodes, GArray *trails,
                           double *carried) {
    g_autoptr(GArray) hops = ARRAY_OF(Hop);
    g_autoptr(GHashTable) sums =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    Hop best = {0};
    *carried = 0;
    FOR_EACH_VALUE (Trail, trail, trails) {
        Hop hop = hop_for(process, &AT(HeldNode, nodes, trail->node));
        g_array_append_val(hops, hop);
        g_autoptr(GBytes) key = g_bytes_new(&hop, offsetof(Hop, chain));
        double *sum = g_hash_table_lookup(sums, key);
        if (!sum) g_hash_table_insert(sums, g_bytes_ref(key), sum = g_new0(double, 1));
        if ((*sum += trail->weight) > *carried) *carried = *sum, best = hop;
    }
    for (guint i = trails->len; i--;) {
        if (same_hop(&AT(Hop, hops, i), &best))
            best.chain |= AT(Hop, hops, i).chain;
        else
            g_array_remove_index_fast(trails, i);
    }
    return best;
}

/* A Python object's own storage (a list's array, a dict's keys) is no hop of its own. */
static void add_hop(GArray *path, Hop hop, bool is_storage) {
    Hop *last = path->len ? &AT(Hop, path, path->len - 1) : NULL;
    if (last && same_hop(last, &hop))
        last->chain = true;
    else if (!is_storage)
        g_array_append_val(path, hop);
}

static bool is_python_storage(const Process *process, const GArray *nodes, const HeldNode *node) {
    const Definition *site = image_definition(process->image, node->site, NOTE_SITE);
    const HeldNode *holder = &AT(HeldNode, nodes, node->holder);
    return node->kind == HELD_SITE && site && (uint8_t)(site->link >> 8) == CALL_PYTHON_OBJECT &&
           !*node->name && holder->kind == HELD_SITE && *holder->name;
}

static void trace_path(const Process *process, const Snapshot *snapshot, GHashTable *sites,
                       double held, Finding *finding) {
    const GArray *nodes = snapshot->nodes;
    g_autoptr(GArray) trails = ARRAY_OF(Trail);
    double heaviest = 0, carried;
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        if (!is_among(node, sites) || root_of(nodes, node)->kind != HELD_ROOT) continue;
        if (weight(node) > heaviest)
            heaviest = weight(node), finding->type = *node->name ? node->name : NULL;
        Trail trail = {i, weight(node)};
        /* Blocks that hold each other are one structure: start from what holds that. */
        while (is_among(&AT(HeldNode, nodes, AT(HeldNode, nodes, trail.node).holder), sites))
            trail.node = AT(HeldNode, nodes, trail.node).holder;
        g_array_append_val(trails, trail);
    }
    for (Hop hop = {0}; trails->len && !hop.root;) {
        FOR_EACH_VALUE (Trail, trail, trails) trail->node = AT(HeldNode, nodes, trail->node).holder;
        hop = follow_heaviest(process, nodes, trails, &carried);
        if (!trails->len) break;
        add_hop(finding->held_by, hop,
                is_python_storage(process, nodes, &AT(HeldNode, nodes, AT(Trail, trails, 0).node)));
        finding->held_share = carried / held;
    }
}

void holdings_explain(const Holdings *holdings, const Process *process, GHashTable *sites,
                      double loop_end, Finding *finding) {
    /* At exit, main's variables are gone and all that they held looks lost. So the path comes from
     * the fullest snapshot of the loop itself, if there is one. */
    const Snapshot *best = NULL;
    Split in_best = {0}, in_last = {0};
    FOR_EACH_VALUE (Snapshot, snapshot, holdings->snapshots) {
        Split split = split_of(snapshot, sites);
        bool in_loop = image_seconds(process->image, (double)snapshot->ticks) <= loop_end;
        double all = split.held + split.lost;
        if (all > 0) in_last = split;
        if (all > 0 && (!best || (in_loop ? all >= in_best.held + in_best.lost
                                          : split.held > 2 * (in_best.held + in_best.lost))))
            best = snapshot, in_best = split;
    }
    if (!best) return;
    finding->has_holders = true;
    /* A stale register or stack slot keeps the newest lost block or two. That is no holder. */
    bool mostly_lost = in_best.held < in_best.lost / 4;
    finding->lost_bytes =
        mostly_lost ? MAX(in_last.lost_bytes, in_best.lost_bytes) : in_best.lost_bytes;
    if (!mostly_lost) trace_path(process, best, sites, in_best.held + in_best.lost, finding);
}

void holdings_count_lost(const Holdings *holdings, const Report *report, Process *process) {
    if (holdings->last_failed) return;
    const GArray *nodes = AT(Snapshot, holdings->snapshots, holdings->snapshots->len - 1).nodes;
    const GPtrArray *suppressions = report->options.suppressions;
    g_autofree bool *excused = g_new0(bool, nodes->len + 1);
    uint64_t worst = 0;
    process->lost_bytes = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        excused[i] = node->kind == HELD_ROOT || (node->kind == HELD_SITE && excused[node->holder]);
        const Definition *site = node->kind == HELD_SITE
                                     ? image_definition(process->image, node->site, NOTE_SITE)
                                     : NULL;
        if (excused[i] || !site) continue;
        /* As in LeakSanitizer, what a suppressed block holds is suppressed too. */
        excused[i] = suppressions && suppressions->len &&
                     suppressions_hide(suppressions, namer_stack(process->namer, node->site, true),
                                       (uint8_t)(site->link >> 8));
        if (excused[i] || !report_shows(report, process, (uint8_t)site->link)) continue;
        process->lost_bytes += (double)node->bytes;
        if (node->bytes > worst)
            worst = node->bytes,
            process->worst_lost = namer_stack(process->namer, node->site, false);
    }
}
