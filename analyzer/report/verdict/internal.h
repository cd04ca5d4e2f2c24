/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/verdict/curve.h"
#include "report/verdict/rollup.h"
#include "report/verdict/verdict.h"
#include "report/verdict/work.h"

/* ---- by_time.c ---- */

/* Its span is empty if there is no such look to take. */
Phase life_by_time(const Work *work, const Workload *workload);

/* When the account grew, if it did so on the axis of that life. Else the span is empty. */
Span rise_by_time(const Work *work, const SiteNames *names, const Axis *life,
                  const Account *account);

/* ---- kept.c ---- */

/* Fills in `kept`, for the accounts that are in no finding. `loads` are the Spans of loading and of
 * start-up. */
void list_kept(Verdicts *verdicts, const Work *work, const Question *question, const GArray *loads);

/* ---- lost.c ---- */

/* A stack that lost blocks again and again, and what hung from those. */
typedef struct {
    GPtrArray *accounts; /* the stack's own is the first */
    Phase phase;         /* in which they were gained */
    LostWhen when;
} Losing;

/* Returns Losings. `losses` are LostBlocks. */
GArray *losings_of(const Work *work, const SiteNames *names, const GArray *phases,
                   const GArray *losses);

/* Adds the Periods in which a stack may have done so, for all that the trace alone says. */
void list_suspects(GArray *periods, const Work *work, const SiteNames *names, const GArray *phases);

/* ---- moving_leak.c ---- */

/* Returns an array of Members for each such leak, the one that grows last first. */
GPtrArray *find_moving_leaks(const Axis *axis, const GPtrArray *members);

/* ---- parts.c ---- */

/* When an account's level rose within a span, and by how much. */
typedef struct {
    Span span; /* from before its first step to its last */
    int steps;
    double gain, blocks;
} Climb;

Climb climb_of(const Account *account, Span within);

typedef struct {
    GArray
        *phases;   /* the Phases inside a phase, whose work began or ended while the rest went on */
    Span *lives;   /* for each account: when it was called in that phase */
    double *calls; /* and how often */
} Parts;

Parts parts_of(const Work *work, const SiteNames *names, const Phase *phase);
void parts_clear(Parts *parts);
/* The part that has all the calls of the account with this index, or NULL. */
const Phase *part_of(const Parts *parts, size_t account);
/* A site that is seldom called may fall in one part by chance. */
bool is_regular_in_part(const Parts *parts, size_t account);

/* Whether the account's work goes on for long enough after the phase to be judged there. */
bool is_handed_over(const Work *work, const Phase *phase, const Account *account);

/* Takes out the accounts that are handed over and go on rising, under any of their lines. */
void keep_what_stops_with(const Work *work, const SiteNames *names, const Phase *phase,
                          GPtrArray *accounts);

/* As work_shared, where a site in `other` may reach the same functions from another line. */
double shared_by_functions(const Work *work, const SiteNames *names, Span span, Span other);

/* ---- silence.c ---- */

/* The part of `within` that is mostly silent. It is empty if there is too little. */
Span silent_work(const Work *work, Span within);

/* With CPU time for its clock. */
Phase silent_phase(const Work *work, Span span);

/* Whether most of the CPU time in `span` was silent. */
bool is_mostly_silent(const Work *work, Span span);

/* ---- young.c ---- */

/* Adds the account's young blocks in one loop to `young`, in the unit of its chart. Outside the
 * loop their amount stays as it is at the loop's nearer end. `judged` is its finding's line. */
void young_add(Series **young, const History *history, const Axis *axis, const Line *judged,
               const Account *account);
