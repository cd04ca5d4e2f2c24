/* Keeps a checkpoint's size from following the length of the run. As the run gets longer, its
 * buckets are joined, to about the widths that stops.h would have chosen for all of it. */
#pragma once

#include "replay/ledger.h"

/* After stops_describe. */
void coarsen(Ledger *ledger);
