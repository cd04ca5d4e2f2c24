/* Joins neighbouring buckets of a replay that has stopped at the end of one. Totals and levels stay
 * exact. What is lost is when, within the new bucket, things happened. */
#pragma once

#include "replay/ledger.h"

/* Keeps the end of each bucket that `is_kept`. Those after the last kept join the open bucket. */
void join_buckets(Ledger *ledger, const bool *is_kept);
