/* Keeps a snapshot small. A large library's imports leave a million objects, each from a site of
 * its own, and none of them can be a leak. */
#pragma once

#include "base/base.h"

/* If there are too many HeldNodes, drops those of the sites that have least, unless they are lost
 * or hold a node that stays. */
void prune_nodes(GArray *nodes);
