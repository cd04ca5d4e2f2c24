/* Holds a report against budgets and a baseline.
 *
 * In:  a Report, the budgets as typed, and a baseline (baseline.h).
 * Out: an Outcome for each thing that was checked. */
#pragma once

#include "report/gate/baseline.h"

typedef enum { MEASURE_GROWTH, MEASURE_PEAK, MEASURE_UNFREED, MEASURE_LOST, MEASURES } Measure;

typedef struct {
    Measure measure;
    const char *domain; /* a name or a family; NULL for each domain that has no budget of its own */
    Rate limit;         /* only `amount`, for the sizes */
} Budget;

/* Parses "[DOMAIN=]VALUE" for each of `typed`, which may be NULL, and adds it. */
void budgets_add(GArray *budgets, Measure measure, char *const *typed);

/* The first three are exit statuses. The last changes none; see uncovered.c. */
typedef enum { RESULT_PASS, RESULT_FAIL, RESULT_UNKNOWN, RESULT_UNCOVERED, RESULTS } Result;

typedef struct {
    const char *name; /* the same from run to run: "growth heap" */
    Result result;
    const char *summary;
    GPtrArray *findings; /* those to blame */
    const Stack *stack;  /* or else the largest site, or NULL */
    bool lists_lost;     /* it counts all of the report's `lost` */
    /* If not NULL: name these sites of this process, then call outcome_blame_site. */
    const Process *process;
    SiteQuery sites;
} Outcome;

GArray *outcomes_new(void);
Outcome *outcomes_add(GArray *outcomes, const char *name, Result result, const char *summary);

void outcome_blame_site(Outcome *outcome);

/* `baseline` may be NULL. With no budgets, or with a baseline, growth is always judged. */
void budgets_judge(const Report *report, const GArray *budgets, const GPtrArray *baseline,
                   GArray *outcomes);
/* Adds an outcome if the report is incomplete or, with `needs_loop`, too short. */
bool budgets_have_evidence(const Report *report, bool needs_loop, GArray *outcomes);

/* ---- uncovered.c ---- */

/* After budgets_judge: adds a RESULT_UNCOVERED for each domain that grows, or may, and whose growth
 * has no outcome yet. */
void uncovered_add(const Report *report, GArray *outcomes);
