/* Says what grows. docs/method.md gives the method in words.
 *
 * In:  the History of each image, and the stacks of the sites that it asks about.
 * Out: findings and kept bytes (finding.h), each with its kind; and what was judged (workload.h).
 *
 * Calls are the clock (work.h) on which an image's life is cut into phases (phases.h, roles.h). In
 * each, accounts become curves (curve.h), which are measured (measure.h) and judged (judge.h).
 * Sites with one cause are grouped (rollup.h). Resident memory is one more curve
 * (resident_check.h). With what snapshots and the job's other processes (job.h) add, each finding
 * gets its kind (kinds.h). Then the workers that share one are joined (workers.h). */
#pragma once

#include "base/marks.h"
#include "report/verdict/finding.h"
#include "report/verdict/names.h"
#include "report/verdict/resident_check.h"
#include "report/verdict/workload.h"

typedef struct {
    GPtrArray *findings;
    GPtrArray *suppressed; /* the findings that a suppression hides */
    GArray *kept;          /* Kept: what is in no finding, and is not lost */
    GArray *suppressions;  /* for each account: the number of the one that hides it, or 0 */
    GPtrArray *young;      /* for each, if sites are charted: a Series (young.c), or NULL */
    Workload workload;
    GArray *phases; /* Phase; none unless it has enough work */
    Unseen unseen;  /* in the heap */
    ResidentCheck resident_check;
    GArray
        *suspects; /* Period: when blocks were gained that would fail a check if they were lost */
    GHashTable *gaining; /* only for `add_evidence`: each site's Gaining */
} Verdicts;

typedef struct {
    ProcessName process;
    const char *domain;  /* a name or a family; NULL for all */
    bool is_chosen;      /* the user named the process, or where to begin */
    bool wants_any_hint; /* give findings even if there is too little work to be sure of any */
    SiteNames names;
    const GArray *losses; /* LostBlocks, or NULL */
    /* Called with the names' context, before any finding has its kind. It may be NULL. */
    void (*add_evidence)(void *context, Verdicts *verdicts);
    bool wants_suspects; /* they are empty otherwise */
} Question;

Verdicts verdicts_on(const History *history, const Question *question);
void verdicts_clear(Verdicts *verdicts);
