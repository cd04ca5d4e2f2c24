/* Names the blocks that are no runtime's objects, where no trace says who made them. A *label* is
 * the class that a block's vtable gives; or else the debug type of a pointer to it, or the
 * container that it is a part of; or else its size. */
#pragma once

#include "heap/graph.h"

/* Call after edges_link, while the memory can be read. */
void labels_find(Graph *graph);

/* Interned. With `may_be_size`, never NULL. */
const char *label_of(const Graph *graph, uint32_t block, bool may_be_size);
/* Whether the debug type of `holder` has a pointer to `block`, which is then no stale one. */
bool label_is_from(const Graph *graph, uint32_t holder, uint32_t block);
/* The members by which `holder` points to `block`, or NULL. */
const char *label_via(const Graph *graph, uint32_t holder, uint32_t block);

void labels_free(struct Labels *labels);
