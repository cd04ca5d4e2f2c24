/* A *keeper* is a variable, or a member of one, with all that hangs from it. */
#pragma once

#include "base/base.h"
#include "base/loss.h"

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
} Keeper;
