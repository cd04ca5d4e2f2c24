/* A container that declares a bound will stop growing, unless each of its entries grows. */
#include "report/holders/internal.h"

/* A pass that is under way holds so many blocks, or this share of them, outside the container. */
enum { MOST_OUTSIDE = 8 };
#define MOST_OUTSIDE_SHARE 0.01

static bool does(GHashTable *rising, const HeldNode *node, Gaining how) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(rising, GUINT_TO_POINTER(node->site))) & how;
}

/* Whether an entry gains more on the way from it to `node` than its container can push out: by a
 * buffer that is enlarged, or by a link to the entries that were pushed out. */
static bool outgrows(const Snapshot *snapshot, const HeldNode *node, const HeldNode *entry,
                     Bound bound, GHashTable *rising) {
    for (; node != entry; node = node_holder(snapshot, node))
        if (does(rising, node, GAINS_IN_OLD_BUFFERS) ||
            (bound == BOUND_REACHED && node->site && node->site == entry->site &&
             node->name == entry->name))
            return true;
    return false;
}

/* There must be ever more entries, and not ever more containers. */
static bool is_bounded(const Snapshot *snapshot, const HeldNode *held, GHashTable *rising) {
    const HeldNode *entry = NULL;
    for (const HeldNode *node = held; node->kind == HELD_SITE; node = node_holder(snapshot, node)) {
        if (node->bound && (node->blocks < MOST_OUTSIDE || !does(rising, node, GAINS)) &&
            (!entry || (does(rising, entry->site ? entry : held, GAINS_LATE) &&
                        !outgrows(snapshot, held, entry, node->bound, rising))))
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
