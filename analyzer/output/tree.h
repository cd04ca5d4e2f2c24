/* The call tree of one domain at the peak, or at the report's `at` option: allocating lines first,
 * with their callers below them. */
#pragma once

#include "output/screen.h"

/* Shows the largest `most_lines` nodes; 0 for every node of at least a thousandth. */
void tree_put(Screen *screen, const Report *report, int domain, guint most_lines);
