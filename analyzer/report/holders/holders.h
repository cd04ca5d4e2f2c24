/* Says who holds what grows.
 *
 * In:  an image's snapshots (trace/snapshots.h), and its findings.
 * Out: each finding's types, its path of hops to a root, and the bytes that nothing points to, with
 *      their cause. With those comes what snapshots add to its evidence. */
#pragma once

#include "report/verdict/finding.h"
#include "symbols/suppress.h"

typedef struct Holdings Holdings;

/* Takes over `snapshots`. NULL if the image was recorded without holders. Adds the cause of any
 * failed snapshot to the image's warnings. */
Holdings *holdings_new(GArray *snapshots, Image *image, Namer *namer);
void holdings_free(Holdings *holdings);

/* Fills in who holds the blocks of this image's findings. `rising` has each site's Gaining. */
void holdings_explain(const Holdings *holdings, GPtrArray *findings, GHashTable *rising);

/* The LostBlocks of all snapshots, in the domains that match `domain`, less what is suppressed.
 * What is suppressed at the last is added to `hidden`, an array of Hidden. */
GArray *holdings_losses(const Holdings *holdings, const char *domain,
                        const Suppressions *suppressions, GArray *hidden);

/* Sums up those of the last snapshot. */
Lost holdings_lost(const Holdings *holdings, const GArray *losses);
