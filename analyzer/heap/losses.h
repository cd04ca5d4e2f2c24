/* Says why the blocks that no root leads to are not freed. */
#pragma once

#include "base/loss.h"
#include "heap/graph.h"

/* A lost block from which others hang. */
typedef struct {
    uint32_t block;
    Loss loss;
} LostHead;

/* LostHeads that lead to all the blocks for which `is_held` is 0. Garbage comes last. */
GArray *losses_find(const Graph *graph, const uint32_t *is_held);
