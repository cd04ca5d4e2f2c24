/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/model/subject.h"
#include "trace/trace.h"

/* ---- allocators.c ---- */

/* Takes those frames off the `blamed` stacks of the subject's findings. */
void blame_callers_of_allocators(const Subject *subject);

/* ---- harness.c ---- */

bool harness_made(const Subject *subject, uint32_t site);

/* Removes such findings. Call once their holders are known. */
void excuse_harness(Subject *subject);

/* ---- kept.c ---- */

/* Adds a finding for each stack that has kept much and is in none, and removes those whose memory
 * was given back. Call before holders are sought. */
void find_kept(Subject *subject);

/* ---- pools.c ---- */

/* Fills in the process's `reserves` and `hidden_pool`. */
void describe_pools(const Subject *subject);

/* A sentence on a GPU interface that the image uses and the shim has no hooks for, or NULL. */
const char *unrecorded_gpu(const Image *image);

/* ---- process.c ---- */

/* Call after subject_judge. */
void describe_process(const Subject *subject, const Trace *trace);

/* ---- progress.c ---- */

typedef struct Progress Progress;

/* NULL where none is shown; progress_stop accepts that. */
Progress *progress_start(const Trace *trace);
void progress_stop(Progress *progress);

/* ---- resident.c ---- */

/* The last sample up to `time`, or the first; zeros if there is none. */
Resident resident_at(const History *history, double time);
/* Sets the report's `retention`. Call after its warnings are gathered. */
void find_retention(Report *report, const GPtrArray *subjects);

/* ---- sites.c ---- */

/* Replaces the `sites` of the subject's process. */
void name_sites(const Subject *subject, SiteQuery query);

/* ---- suppressed.c ---- */

/* Adds what the suppressed sites hold at the end to the subject's `hidden`. It needs those sites.
 */
void tally_suppressed(Subject *subject);
/* Makes the report's `suppressed` from all subjects. */
void gather_suppressed(Report *report, const GPtrArray *subjects, const Suppressions *suppressions);

/* ---- turnover.c ---- */

/* Makes the heap's growth inconclusive if that may be all there is to it. */
void doubt_turnover(const Subject *subject);

/* ---- unexplained.c ---- */

/* Fills in the finding's mappings, stack, doubt and remedy. */
void describe_unexplained(Finding *finding, const Subject *subject);

/* ---- warnings.c ---- */

void warnings_gather(Report *report, const Trace *trace, const GPtrArray *subjects);
/* Adds warnings about files that could not be named. Call once all stacks are named. */
void warnings_add_symbols(Report *report);

/* ---- wrappers.c ---- */

/* Tells the subject's namer of them. Call once its findings are known. */
void find_wrappers(const Subject *subject);
