/* The pools of GPU frameworks, as the driver sees them: how much each has reserved, and whether one
 * hides its blocks. */
#pragma once

#include "model/subject.h"

/* Fills in the process's `reserves` and `hidden_pool`. */
void describe_pools(const Subject *subject);

/* A sentence on a GPU interface that the image uses and the shim has no hooks for, or NULL. */
const char *unrecorded_gpu(const Image *image);
