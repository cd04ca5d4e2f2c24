/* Says what grows. docs/method.md gives the method in words.
 *
 * In:  the History of each image, and the stacks of the sites that it asks about.
 * Out: findings (finding.h), a verdict for each site, and what was judged (workload.h).
 *
 * Calls are the clock (work.h) on which an image's life is divided into loops (loops.h, scope.h).
 * In each loop, accounts become curves (curve.h), which are measured (measure.h) and judged
 * (judge.h). Sites with one cause are grouped (rollup.h), and so are the workers that share it
 * (workers.h). Resident memory is judged as one more curve (resident_check.h). */
#pragma once

#include "report/verdict/finding.h"
#include "report/verdict/names.h"
#include "report/verdict/resident_check.h"
#include "report/verdict/workload.h"

typedef struct {
    ProcessName process;
    const char *domain;  /* a name or a family; NULL for all */
    bool is_chosen;      /* the user named the process, or where to begin */
    bool wants_any_hint; /* give findings even if there is too little work to be sure of any */
    SiteNames names;
} Question;

enum { SUPPRESSED = VERDICT_GROWING + 1 };

typedef struct {
    GPtrArray *findings;
    GPtrArray *suppressed;   /* the findings that a suppression hides */
    GByteArray *of_accounts; /* for each: a Verdict, or SUPPRESSED */
    GArray *suppressions;    /* for each: the number of the one that hides it, or 0 */
    GPtrArray *young;        /* for each, if sites are charted: a Series (young.c), or NULL */
    Workload workload;
    GArray *phases; /* Phase; none unless it has enough work */
    Unseen unseen;  /* in the heap */
    ResidentCheck resident_check;
} Verdicts;

Verdicts verdicts_on(const History *history, const Question *question);
void verdicts_clear(Verdicts *verdicts);
