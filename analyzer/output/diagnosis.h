/* A leak of a runtime's objects, in that language's words. The terminal and the page both use
 * these. Each is NULL where there is nothing to say. */
#pragma once

#include "verdict/finding.h"

/* "Each iteration keeps 1 Logger, 2 dict and 1 str." */
const char *types_sentence(const Finding *finding);
/* Why what no root leads to is not freed. */
const char *loss_sentence(const Finding *finding);
/* "Job.steps → ndarray → Job". */
const char *cycle_text(const Finding *finding);
