/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/holders/blocks.h"
#include "report/holders/holders.h"
#include "symbols/symbols.h"
#include "trace/keepers.h"

struct Holdings {
    GArray *snapshots;
    Image *image;
    Namer *namer;
    bool is_asked, last_failed;
    const char *failure; /* the last, or NULL */
};

/* ---- bounds.c ---- */

/* The share of their gain since `earlier`, which may be NULL, that is garbage or in containers
 * which declare a bound. `rising` has each site's Gaining. */
double bounded_share(const Blocks *now, const Blocks *earlier, GHashTable *rising,
                     const Namer *namer);

/* ---- paths.c ---- */

/* Fills in `held_by`, `held_share` and `path`. What `earlier`, which may be NULL, held counts
 * against a path, so that a full cache loses to a smaller leak. */
void paths_trace(Finding *finding, const Blocks *now, const Blocks *earlier, const Image *image,
                 Namer *namer);

/* A root's variable, with its members. */
const char *paths_root_name(Namer *namer, const HeldNode *root);

/* ---- types.c ---- */

/* Fills in `type` and `types`. `now` and `earlier` are among `all`; `earlier` may be NULL. */
void types_count(Finding *finding, const GArray *all, const Blocks *now, const Blocks *earlier);
