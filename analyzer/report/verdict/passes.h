/* Counts a loop's passes where no marks do. In a loop of N passes, many sites make exactly N calls.
 */
#pragma once

#include "report/verdict/names.h"
#include "report/verdict/work.h"

typedef struct {
    double count;      /* 0 if there is no loop to count */
    const Frame *line; /* the user's line in the loop, or NULL */
    double *by_bucket; /* how many had been made by the end of each; the caller frees it */
} Passes;

Passes passes_of(const Work *work, const SiteNames *names, Span loop);
