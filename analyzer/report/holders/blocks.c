#include "report/holders/blocks.h"

const HeldNode *node_root(const Snapshot *snapshot, const HeldNode *node) {
    while (node->kind == HELD_SITE) node = node_holder(snapshot, node);
    return node;
}

static int by_weight(const void *a, const void *b) {
    return COMPARE(node_weight(*(HeldNode **)b), node_weight(*(HeldNode **)a));
}

static void add_node(Blocks *blocks, const HeldNode *node) {
    const HeldNode *root = node_root(blocks->snapshot, node);
    blocks->blocks += (double)node->blocks;
    if (root->kind == HELD_ROOT) {
        blocks->held += node_weight(node), blocks->held_blocks += (double)node->blocks;
    } else if (root->loss >= LOSS_GARBAGE) {
        blocks->cached += root->loss == LOSS_CACHED ? node_weight(node) : 0;
        blocks->garbage += node_weight(node), blocks->garbage_blocks += (double)node->blocks;
    } else {
        if (blocks->lost <= 0) {
            const HeldNode *head = node;
            while (node_holder(blocks->snapshot, head) != root)
                head = node_holder(blocks->snapshot, head);
            blocks->loss = (Loss){root->loss, root->name, root->via},
            blocks->loss_site = head->site;
        }
        blocks->lost += node_weight(node), blocks->lost_bytes += (double)node->bytes;
    }
}

/* By the exit, a destructor may have dropped the pointers that held the blocks all along. */
static bool is_dropped_by_exit(const Snapshot *snapshot, const HeldNode *root) {
    return root->kind == HELD_LOST && root->loss == LOSS_DROPPED && snapshot->at_exit;
}

static void clear_blocks(void *blocks) { g_ptr_array_unref(((Blocks *)blocks)->nodes); }

GArray *blocks_in(const GArray *snapshots, GHashTable *sites) {
    GArray *all = ARRAY_OF(Blocks);
    g_array_set_clear_func(all, clear_blocks);
    FOR_EACH_VALUE (Snapshot, snapshot, snapshots) {
        Blocks blocks = {snapshot, sites, g_ptr_array_new()};
        FOR_EACH_VALUE (HeldNode, node, snapshot->nodes) {
            if (!blocks_include(&blocks, node) || !node->blocks) continue;
            const HeldNode *root = node_root(snapshot, node);
            if (is_dropped_by_exit(snapshot, root)) blocks.dropped_bytes += (double)node->bytes;
            if (is_dropped_by_exit(snapshot, root) ||
                (root->kind == HELD_LOST && root->loss == LOSS_UNKNOWN))
                blocks.unknown = MAX(blocks.unknown, node_weight(node));
            else
                g_ptr_array_add(blocks.nodes, node);
        }
        g_ptr_array_sort(blocks.nodes, by_weight);
        FOR_EACH (HeldNode, node, blocks.nodes) add_node(&blocks, node);
        g_array_append_val(all, blocks);
    }
    return all;
}
