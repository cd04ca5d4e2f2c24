/* A process's sites by name: one for each distinct stack and domain. */
#pragma once

#include "model/report.h"

typedef struct {
    const Stack *stack;
    int domain; /* an index into process->image->domains */
    int device;
    Verdict verdict;
    bool suppressed;
    /* As of the report's `at` option; the counts of calls stay those of the end at the peak. */
    int64_t live_bytes, live_blocks, allocations, allocated_bytes;
    int64_t peak_bytes, peak_blocks; /* when its domain was at its peak */
    GPtrArray *accounts;
} Site;

typedef struct {
    int domain;   /* -1 for all that the report shows */
    bool at_peak; /* rank by what was live at the peak, whatever `at` says */
    guint most;   /* name only so many of the largest accounts; 0 for all */
} SiteQuery;

/* Sites, largest first. Any process but the main one needs the `all_sites` option. */
GPtrArray *process_sites(const Report *report, const Process *process, SiteQuery query);

/* Adds the site's level at each of the process's chart times to `levels`: bytes, or handles. The
 * report needs the `history` option. */
void site_add_history(const Process *process, const Site *site, double *levels);
