/* A container that declares a bound will stop growing, unless each of its entries grows. */
#include "report/holders/internal.h"

#include <math.h>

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

/* A library's static array has a fixed number of places, such as a cache with one for each size.
 * The user's own may be made far too large, in place of a container that grows. One large block may
 * be a buffer that is replaced by ever larger ones. */
static bool is_in_static_table(const Blocks *blocks, const HeldNode *node, GHashTable *rising,
                               const Namer *namer) {
    const HeldNode *root = node_holder(blocks->snapshot, node);
    bool is_one_of_many =
        MOST_OUTSIDE * node_weight(node) / (double)node->blocks <= blocks_weight(blocks);
    return root->kind == HELD_ROOT && *root->module && !node->chain && is_one_of_many &&
           !does(rising, node, GAINS_IN_OLD_BUFFERS) && namer_is_installed(namer, root->module);
}

/* By weight, and in blocks. */
typedef struct {
    double inside, outside, outside_blocks;
} Split;

static Split split_of(const Blocks *blocks, GHashTable *rising, const Namer *namer) {
    Split split = {0, blocks->held + blocks->lost, blocks->blocks - blocks->garbage_blocks};
    FOR_EACH (HeldNode, node, blocks->nodes) {
        if (node_root(blocks->snapshot, node)->kind != HELD_ROOT ||
            !(is_bounded(blocks->snapshot, node, rising) ||
              is_in_static_table(blocks, node, rising, namer)))
            continue;
        split.inside += node_weight(node), split.outside -= node_weight(node);
        split.outside_blocks -= (double)node->blocks;
    }
    return split;
}

double bounded_share(const Blocks *now, const Blocks *earlier, GHashTable *rising,
                     const Namer *namer) {
    Split gain = split_of(now, rising, namer),
          then = earlier ? split_of(earlier, rising, namer) : (Split){0};
    double inside = fmax(gain.inside - then.inside, 0), outside = gain.outside - then.outside,
           outside_blocks = gain.outside_blocks - then.outside_blocks,
           garbage = fmax(now->garbage - (earlier ? earlier->garbage : 0), 0);
    if (inside > 0 && (outside < MOST_OUTSIDE_SHARE * inside ||
                       (outside < inside && outside_blocks < MOST_OUTSIDE)))
        return 1;
    return outside > 0 ? (inside + garbage) / (inside + garbage + outside) : 0;
}
