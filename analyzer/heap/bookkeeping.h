/* Tells a pool's or a driver's own list of its blocks from what keeps them. A list shows in two
 * ways. Its records are allocated in the very calls that hand out the blocks, and it leads to all
 * of them. */
#pragma once

#include "heap/graph.h"

/* A pointer to a block of a pool or a device. */
typedef struct {
    uint32_t block;
    uint32_t holder;  /* the host block that it is in, or NO_BLOCK */
    const void *root; /* stands for the global variable that leads to it; NULL for other roots */

    /* These are the answers. */
    bool is_drivers; /* the driver made its holder in the call that made the block */
    int suspicion;   /* 0 unless it looks like bookkeeping; else higher the more it does */
} Pointer;

/* Takes all Pointers that a root leads to, ordered by their blocks. */
void bookkeeping_judge(const Graph *graph, GArray *pointers);
