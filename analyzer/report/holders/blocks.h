/* One finding's blocks in a snapshot. */
#pragma once

#include "trace/snapshots.h"

/* Handles have no bytes. */
static inline double node_weight(const HeldNode *node) {
    return (double)(node->bytes ? node->bytes : node->blocks);
}

static inline const HeldNode *node_holder(const Snapshot *snapshot, const HeldNode *node) {
    return &AT(HeldNode, snapshot->nodes, node->holder);
}

const HeldNode *node_root(const Snapshot *snapshot, const HeldNode *node);

typedef struct {
    const Snapshot *snapshot;
    GHashTable *sites;          /* the finding's */
    GPtrArray *nodes;           /* those of its sites, heaviest first */
    double held, lost, garbage; /* by weight; garbage, and what is cached, are not among the lost */
    double blocks, held_blocks, garbage_blocks, lost_bytes;
    double dropped_bytes; /* that have no pointer at the exit; they are in no other figure */
    Loss loss;            /* of most of the lost */
    uint32_t loss_site;   /* of the blocks that those hang from */
    double cached;        /* the part of the garbage that a runtime's caches keep */
    double unknown; /* of the heaviest node under LOSS_UNKNOWN; those are in no other figure */
} Blocks;

static inline bool blocks_include(const Blocks *blocks, const HeldNode *node) {
    return node->kind == HELD_SITE &&
           g_hash_table_contains(blocks->sites, GUINT_TO_POINTER(node->site));
}

static inline double blocks_weight(const Blocks *blocks) {
    return blocks->held + blocks->lost + blocks->garbage;
}

/* Blocks, one for each of the snapshots. */
GArray *blocks_in(const GArray *snapshots, GHashTable *sites);
