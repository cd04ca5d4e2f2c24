/* Sums a snapshot's tree into the few places that keep most.
 *
 * The way down from a root goes on for as long as one object keeps much. It ends where that falls
 * apart into many, as at a container's items. Each block counts for one keeper. */
#pragma once

#include "base/keeper.h"
#include "trace/snapshots.h"

/* Either function may be NULL. */
typedef struct {
    const char *(*root_name)(void *context, const HeldNode *root);
    double (*bytes)(void *context, const HeldNode *node); /* those of its bytes that count */
    void *context;
    const double *rates; /* for each node, in bytes per second; or NULL */
} KeeperQuery;

/* Returns Keepers: those that grow by their rates, and then the largest first. The array frees what
 * they own. */
GArray *keepers_of(const GArray *nodes, KeeperQuery query);

/* What to call the blocks that no root leads to. */
const char *loss_name(LossKind loss);

/* Adds to the row of that name; and puts the rows in the order of Keepers. */
void types_add(GArray *types, TypeTotal more);
void types_sort(GArray *types);
