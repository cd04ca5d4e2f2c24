/* Says what grows. docs/report.md gives the method in words.
 *
 * In:  the History of each image, and the stacks of the sites that it asks about.
 * Out: findings (finding.h), and a verdict for each site.
 *
 * Accounts become curves (curve.h). Each curve is judged (judge.h), sites with one cause are
 * grouped (rollup.h), and so are the workers that share it (workers.h). */
#pragma once

#include "replay/history.h"
#include "verdict/finding.h"

/* The whole trace, or the part of it that was chosen. */
typedef struct {
    double seconds, iterations;
    bool is_one_process; /* the user named it */
} Job;

/* Whether an image ran long enough, and is more than a helper. Needs only its loop. */
bool verdict_can_judge(const History *history, const Job *job);

/* Naming a site is slow, so the verdict asks only about those that it must. */
typedef struct {
    const Stack *(*stack)(void *context, const Account *account);
    bool (*is_suppressed)(void *context, const Account *account);
    void *context;
} SiteNames;

typedef struct {
    ProcessName process;
    const char *domain; /* a name or a family; NULL for all */
    bool can_judge;     /* see verdict_can_judge */
    bool wants_findings;
    SiteNames names;
} Question;

enum { SUPPRESSED = VERDICT_GROWING + 1 };

typedef struct {
    GPtrArray *findings;
    GByteArray *of_accounts; /* for each: a Verdict, or SUPPRESSED */
    bool has_stretch;
    double start, end; /* of the stretch over which the heap was judged */
    Unseen unseen;     /* in the heap */
} Verdicts;

Verdicts verdicts_on(const History *history, const Question *question);
void verdicts_clear(Verdicts *verdicts);
