/* Reads holder paths and lost bytes out of an image's snapshots. */
#pragma once

#include "model/report.h"

typedef struct Holdings Holdings;

/* NULL if it was recorded without holders. Adds the cause of any failed snapshot to the image's
 * warnings. */
Holdings *holdings_read(Image *image);
void holdings_free(Holdings *holdings);

/* Fills in who holds the blocks of `sites`, a set of site IDs. Teardown begins at `loop_end`. */
void holdings_explain(const Holdings *holdings, const Process *process, GHashTable *sites,
                      double loop_end, Finding *finding);
/* Sets the process's lost bytes, from its last snapshot. */
void holdings_count_lost(const Holdings *holdings, const Report *report, Process *process);
