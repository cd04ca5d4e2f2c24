/* Sums a snapshot's tree into the few places that keep most.
 *
 * A *keeper* is a variable, or a member of one, with all that hangs from it. The way down from a
 * root goes on for as long as one object keeps much. It ends where that falls apart into many, as
 * at a container's items. Each block counts for one keeper. */
#pragma once

#include "trace/snapshots.h"

typedef struct {
    const char *name;
    double blocks, bytes, per_second; /* the last as in a Keeper */
} TypeTotal;

typedef struct {
    const char *path; /* interned; the same for the same keeper in another snapshot */
    const char *root; /* the name that it begins with */
    bool is_variable;
    bool has_no_root; /* `loss` then says why */
    LossKind loss;
    double bytes, blocks;
    double per_second; /* NAN unless the query has rates */
    GArray *types;     /* TypeTotal; a block without a type adds its bytes to its holder's */
    uint32_t site;     /* of its heaviest node that has one, or 0 */
} Keeper;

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
GArray *keeper_list(void);

/* What to call the blocks that no root leads to. */
const char *loss_name(LossKind loss);

/* Adds to the row of that name; and puts the rows in the order of Keepers. */
void types_add(GArray *types, TypeTotal more);
void types_sort(GArray *types);
