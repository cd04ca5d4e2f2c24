/* Counts a finding's objects by type. The trace gives the rate, and a snapshot each type's share.
 */
#include "report/holders/internal.h"

#include <math.h>

static guint depth_of(const Snapshot *snapshot, const HeldNode *node) {
    guint depth = 0;
    for (; node->kind == HELD_SITE; node = node_holder(snapshot, node)) depth += !node->is_storage;
    return depth;
}

/* A leak's sites may make garbage too, which is not what it keeps. */
static double blocks_of_type(const Finding *finding, const Blocks *blocks, const char *type) {
    double count = 0;
    FOR_EACH (HeldNode, node, blocks->nodes)
        if (node->name == type &&
            (finding_is_garbage(finding) || node_root(blocks->snapshot, node)->loss < LOSS_GARBAGE))
            count += (double)node->blocks;
    return count;
}

static double blocks_per_iteration(const Growth *growth) {
    return isnan(growth->per_iteration)
               ? growth->blocks_per_second * growth->per_pass / growth->per_second
               : growth->blocks_per_iteration;
}

static bool was_garbage_collected(const GArray *all, const Blocks *now) {
    for (const Blocks *then = (Blocks *)all->data; then < now; then++)
        if (then[1].garbage_blocks < then->garbage_blocks) return true;
    return false;
}

/* The gain that the finding's rate stands for. Garbage that piles up is part of that rate. Garbage
 * that comes and goes is not, and how much of it a snapshot meets is chance. */
static double blocks_gained(const Finding *finding, const GArray *all, const Blocks *now,
                            const Blocks *earlier) {
    Blocks then = earlier ? *earlier : (Blocks){0};
    double gained = now->blocks - then.blocks;
    if (finding_is_garbage(finding) || !was_garbage_collected(all, now)) return gained;
    return gained - (now->garbage_blocks - then.garbage_blocks);
}

void types_count(Finding *finding, const GArray *all, const Blocks *now, const Blocks *earlier) {
    const Growth *growth = &finding->growth;
    double gained = blocks_gained(finding, all, now, earlier);
    g_autoptr(GArray) types = ARRAY_OF(TypeCount);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH (HeldNode, node, now->nodes) {
        if (!*node->name || !g_hash_table_add(seen, (void *)node->name)) continue;
        if (node == now->nodes->pdata[0]) finding->type = node->name;
        double count = blocks_of_type(finding, now, node->name),
               share =
                   (count - (earlier ? blocks_of_type(finding, earlier, node->name) : 0)) / gained,
               live = growth->live_blocks * count / now->blocks;
        if (share > 0 && gained > 0 && growth->blocks_per_second > 0)
            APPEND(TypeCount, types, node->name, share * blocks_per_iteration(growth),
                   share * growth->blocks_per_second, live,
                   live * (double)node->bytes / (double)node->blocks,
                   depth_of(now->snapshot, node));
    }
    finding_add_types(finding, types);
}
