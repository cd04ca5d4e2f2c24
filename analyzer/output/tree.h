/* The call tree of one domain at the peak, or at the report's `at` option: allocating lines first,
 * with their callers below them. */
#pragma once

#include "output/screen.h"

/* Shows the largest `most_lines` nodes; 0 for every node of at least a thousandth. */
void tree_put(Screen *screen, const Report *report, const Usage *usage, guint most_lines);
/* The main process's sites that this needs. */
SiteQuery tree_sites(const Report *report, const Usage *usage, guint most_lines);
