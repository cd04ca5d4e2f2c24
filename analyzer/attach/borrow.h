/* Finds a thread at a safe point (safe_point.h) while the loader is free, and gives it an errand.
 */
#pragma once

#include "attach/errand.h"

/* Tries for so many seconds. Returns NULL once the errand has begun, or else why it has not. */
const char *borrow_thread(const Target *target, double patience, FillErrand *fill, void *context);
