/* Says who holds what grows.
 *
 * In:  an image's snapshots (trace/snapshots.h), and its findings.
 * Out: each finding's types, its path of hops to a root, and the bytes that nothing points to, with
 *      their cause. With those comes what snapshots add to its evidence. */
#pragma once

#include "report/verdict/finding.h"
#include "symbols/suppress.h"
#include "trace/keepers.h"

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

/* Fill in the line, the holder, the cause and the remedy of a finding of fragments or of copies.
 * They return false if no snapshot tells. */
bool holdings_explain_fragments(const Holdings *holdings, Finding *finding);
bool holdings_explain_copies(const Holdings *holdings, Finding *finding);

/* The first snapshot from `ticks` on, or else the last; NULL if there is none. One from the exit
 * is taken only if there is no other. */
const Snapshot *holdings_near(const Holdings *holdings, uint64_t ticks);
/* The Keepers of those of its bytes that `query` counts. */
GArray *holdings_keepers(const Holdings *holdings, const Snapshot *snapshot, KeeperQuery query);
