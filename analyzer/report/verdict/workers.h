/* Workers that leak in the same place make one finding. */
#pragma once

#include "report/verdict/finding.h"

/* `each` holds the findings of every process, and is reordered. Returns new findings, in the order
 * to show them. */
GPtrArray *merge_workers(GPtrArray *each);

/* One finding for all of `each`, wherever they grow; NULL for none. It reorders `each`. */
Finding *merge_all(GPtrArray *each);
