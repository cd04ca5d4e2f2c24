/* Keeps a snapshot small. A large library's imports leave a million objects, on nearly as many
 * paths, and none of them can be a leak. */
#include "heap/internal.h"

#include "python_frames.h"
#include "trace/snapshots.h"

enum { MOST_NODES = 1 << 17, NEWEST_PARTS = 4 };
/* A site's weight is its bytes, and this much for each block. */
enum { BLOCK_WEIGHT = 1024, FIRST_LEAST_WEIGHT = 2 * BLOCK_WEIGHT };

/* Blocks that the trace lacks have no site to weigh. A node of those stays if it has more bytes
 * than this, beyond the least weight. */
enum { LARGE_NODE = 16 << 10 };

/* Returns how many stay. */
static guint choose(const GArray *nodes, const uint64_t *weights, uint64_t least, bool *stays) {
    guint count = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        stays[i] = node->kind == HELD_SITE ? stays[node->holder] : node->kind == HELD_LOST;
    }
    for (guint i = nodes->len; i--;) {
        const HeldNode *node = &AT(HeldNode, nodes, i);
        bool is_heavy = node->kind == HELD_SITE && (node->site ? weights[node->site] >= least
                                                               : node->bytes >= LARGE_NODE + least);
        count += is_heavy && !stays[i];
        if ((stays[i] |= is_heavy)) stays[node->holder] = true;
    }
    return count;
}

/* Whether it stands for all that one import statement made. */
static bool is_import(const Image *image, uint32_t site) {
    const Definition *definition = image_definition(image, site, NOTE_SITE),
                     *frame = definition ? image_definition(image, definition->python, NOTE_FRAMES)
                                         : NULL,
                     *function =
                         frame ? image_definition(image, frame->word >> 32 & (TRACE_MAX_IDS - 1),
                                                  NOTE_FUNCTION)
                               : NULL;
    return function && g_str_equal(function->name_and_file[0], PYTHON_IMPORTER);
}

/* Sites are numbered as they appear, so the newest are those of the work that is under way. This
 * gives them, up to a part of the nodes, more than any least weight. */
static void favour_newest(const GArray *nodes, uint64_t *weights) {
    g_autofree uint32_t *counts = g_new0(uint32_t, TRACE_MAX_IDS);
    uint32_t site = 0;
    FOR_EACH_VALUE (HeldNode, node, nodes)
        if (node->kind == HELD_SITE && weights[node->site])
            counts[node->site]++, site = MAX(site, node->site);
    for (guint taken = 0; site && (taken += counts[site]) <= MOST_NODES / NEWEST_PARTS; site--)
        if (counts[site]) weights[site] = UINT64_MAX;
}

void prune_nodes(GArray *nodes, const Image *image) {
    if (nodes->len <= MOST_NODES) return;
    g_autofree uint64_t *weights = g_new0(uint64_t, TRACE_MAX_IDS); /* few pages are touched */
    FOR_EACH_VALUE (HeldNode, node, nodes)
        if (node->kind == HELD_SITE && !is_import(image, node->site))
            weights[node->site] += node->bytes + BLOCK_WEIGHT * node->blocks;
    favour_newest(nodes, weights);
    g_autofree bool *stays = g_new(bool, nodes->len);
    for (uint64_t least = FIRST_LEAST_WEIGHT; choose(nodes, weights, least, stays) > MOST_NODES;)
        least *= 2;

    g_autofree uint32_t *moved_to = g_new(uint32_t, nodes->len);
    guint kept = 0;
    for (guint i = 0; i < nodes->len; i++) {
        if (!stays[i]) continue;
        HeldNode node = AT(HeldNode, nodes, i);
        moved_to[i] = kept;
        node.holder = moved_to[node.holder];
        AT(HeldNode, nodes, kept++) = node;
    }
    g_array_set_size(nodes, kept);
}
