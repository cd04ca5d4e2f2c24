/* After an attach, a full cache that replaces its entries looks like one that fills: the new blocks
 * are counted, and the older ones that they replace are not. */
#pragma once

#include "model/subject.h"

/* Makes the heap's growth inconclusive if that may be all there is to it. */
void doubt_turnover(const Subject *subject);
