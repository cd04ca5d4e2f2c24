/* The segmenter: cuts an image's life into phases, at each new label and wherever the set of active
 * sites changes. */
#pragma once

#include "report/verdict/work.h"

/* Fewer calls than this are no loop: four for each eighth, which is the least that shows a trend.
 */
enum { LEAST_CALLS = 32 };

/* Work goes on while the sites that made this share of its calls are still called. It is low
 * because a cache that is full stops all the work of filling it. */
#define GOES_ON_SHARE 0.1

/* Returns Phases in order, which cover the whole. The steady ones are PHASE_MAIN and the others
 * PHASE_NO_LOOP; roles.h says more. `needs` is how many times its work the nearest to a steady one
 * lacks, or 0. */
GArray *phases_of(const Work *work, double *needs);

/* Whether new sites appear in a span as often as they do in start-up. */
bool runs_new_code(const Work *work, Span span);
/* The end of a span, from where the time without new code most outweighs the time with it. */
Span settled_end(const Work *work, Span span);
/* By its calls, and without its very end. */
Span second_half(const Work *work, Span span);

static inline bool meets_new_code(const Work *work, Span span) {
    return runs_new_code(work, second_half(work, span));
}
