/* A container that declares a bound will stop growing, unless each of its entries grows. */
#include "report/holders/internal.h"

/* A pass that is under way holds so many blocks, or this share of them, outside the container. */
enum { MOST_OUTSIDE = 8 };
#define MOST_OUTSIDE_SHARE 0.01

static bool is_rising(GHashTable *rising, const HeldNode *node) {
    return g_hash_table_contains(rising, GUINT_TO_POINTER(node->site));
}

/* There must be ever more entries, and not ever more containers. */
static bool is_bounded(const Snapshot *snapshot, const HeldNode *node, GHashTable *rising) {
    for (const HeldNode *entry = NULL; node->kind == HELD_SITE;
         node = node_holder(snapshot, node)) {
        if (node->has_bound && (node->blocks < MOST_OUTSIDE || !is_rising(rising, node)) &&
            (!entry || is_rising(rising, entry)))
            return true;
        if (!node->is_storage) entry = node;
    }
    return false;
}

/* By weight, and in blocks. */
typedef struct {
    double inside, outside, outside_blocks;
} Split;

static Split split_of(const Blocks *blocks, GHashTable *rising) {
    Split split = {0, blocks->held + blocks->lost, blocks->blocks - blocks->garbage_blocks};
    FOR_EACH (HeldNode, node, blocks->nodes) {
        if (node_root(blocks->snapshot, node)->kind != HELD_ROOT ||
            !is_bounded(blocks->snapshot, node, rising))
            continue;
        split.inside += node_weight(node), split.outside -= node_weight(node);
        split.outside_blocks -= (double)node->blocks;
    }
    return split;
}

double bounded_share(const Blocks *now, const Blocks *earlier, GHashTable *rising) {
    Split gain = split_of(now, rising), then = earlier ? split_of(earlier, rising) : (Split){0};
    gain.inside -= then.inside, gain.outside -= then.outside,
        gain.outside_blocks -= then.outside_blocks;
    if (gain.inside <= 0) return 0;
    bool is_all = gain.outside < MOST_OUTSIDE_SHARE * gain.inside ||
                  (gain.outside < gain.inside && gain.outside_blocks < MOST_OUTSIDE);
    return is_all ? 1 : gain.inside / (gain.inside + gain.outside);
}
