/* Says who holds what grows.
 *
 * In:  an image's snapshots (trace/snapshots.h), and its findings.
 * Out: each finding's types, its path of hops to a root, and the bytes that nothing points to, with
 *      their cause. A finding that is only garbage loses its verdict. */
#pragma once

#include "report/verdict/finding.h"
#include "symbols/suppress.h"

typedef struct Holdings Holdings;

/* Takes over `snapshots`. NULL if the image was recorded without holders. Adds the cause of any
 * failed snapshot to the image's warnings. */
Holdings *holdings_new(GArray *snapshots, Image *image, Namer *namer);
void holdings_free(Holdings *holdings);

/* Fills in who holds the blocks of a finding of this image. */
void holdings_explain(const Holdings *holdings, Finding *finding);

/* Garbage has small blocks that came from a library's cache, where a snapshot may have seen them.
 * Call once all findings are explained. */
void holdings_join_garbage(GPtrArray *findings);

/* At the last snapshot, in the domains that match `domain`, less what is suppressed. That is
 * added to `hidden`, an array of Hidden. */
Lost holdings_lost(const Holdings *holdings, const char *domain, const Suppressions *suppressions,
                   GArray *hidden);
