/* The pools of GPU frameworks, as the driver sees them: how much each has reserved, and whether one
 * hides its blocks. */
#pragma once

#include "model/subject.h"

/* Fills in the process's `reserves` and `hidden_pool`. */
void describe_pools(const Subject *subject);
