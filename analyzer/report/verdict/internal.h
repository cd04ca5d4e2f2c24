/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/verdict/curve.h"
#include "report/verdict/rollup.h"
#include "report/verdict/work.h"

/* ---- moving_leak.c ---- */

/* Returns an array of Members for each such leak, the one that grows last first. */
GPtrArray *find_moving_leaks(const Axis *axis, const GPtrArray *members);

/* ---- silence.c ---- */

/* The part of `within` that is mostly silent. It is empty if there is too little. */
Span silent_work(const Work *work, Span within);

/* Whether most of the CPU time in `span` was silent. */
bool is_mostly_silent(const Work *work, Span span);

/* ---- warm_up.c ---- */

/* Whether what the accounts gained in an unmarked loop may be such a warm-up. `is_slight` says that
 * it is too little to matter unless it is certain. */
bool may_be_late_warm_up(const Work *work, Span loop, const GPtrArray *accounts, bool is_slight);

/* ---- young.c ---- */

/* Adds the account's young blocks in one loop to `young`, in the unit of its chart. Outside the
 * loop their amount stays as it is at the loop's nearer end. `judged` is its finding's line. */
void young_add(Series **young, const History *history, const Axis *axis, const Line *judged,
               const Account *account);
