/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/model/recorded.h"
#include "trace/trace.h"

/* ---- allocators.c ---- */

/* Takes those frames off the `blamed` stacks of the recorded process's findings. */
void blame_callers_of_allocators(const Recorded *recorded);

/* ---- choice.c ---- */

/* By --pid, --only and --except. */
bool is_chosen(const ReportOptions *options, const Trace *trace, const Image *image);
/* Fails if one of those names nothing in the trace, or if they leave nothing. */
void need_chosen(const ReportOptions *options, const Trace *trace);

/* ---- gains.c ---- */

/* Adds a finding for each stack that has kept much and is in none, and removes those whose memory
 * was given back. Call before holders are sought. */
void find_gains(Recorded *recorded);

/* ---- harness.c ---- */

bool harness_made(const Recorded *recorded, uint32_t site);

/* Removes such findings. Call once their holders are known. */
void skip_harness(Recorded *recorded);

/* ---- job_memory.c ---- */

/* Sets the report's `job`. */
void sum_job_memory(Report *report, const GPtrArray *all_recorded);

/* ---- kept.c ---- */

/* Makes the report's `kept` and `lost` from all recorded processes. */
void gather_kept(Report *report, const GPtrArray *all_recorded);

/* ---- managed.c ---- */

/* Sets the `runtime_advice` of the findings. */
void advise_on_runtimes(const Recorded *recorded, const Verdicts *verdicts);

/* ---- pages.c ---- */

/* Moves copies and fragments from the check of resident memory to the findings. */
void add_page_findings(Recorded *recorded, Verdicts *verdicts);
/* Sets the `overhead` of the heap's findings. */
void find_costs(const Recorded *recorded);

/* ---- pools.c ---- */

/* Fills in the process's `reserves` and `hidden_pool`. */
void describe_pools(const Recorded *recorded);

/* Whether a site's blocks are what a framework's pool takes from the driver. */
bool is_pools_reserve(const Image *image, uint32_t site);

/* A sentence on a GPU interface that the image uses and the shim has no hooks for, or NULL. */
const char *unrecorded_gpu(const Image *image);

/* ---- process.c ---- */

/* Valid UTF-8, ended by NULL. The caller frees them. */
char **arguments_of(const TraceHeader *header);
void describe_ending(Process *process, const Image *image, const Trace *trace);
/* `starter` is the process that started it, or NULL. */
void describe_master(Process *process, const Process *starter);
/* Call after recorded_judge. */
void describe_process(const Recorded *recorded);

/* ---- progress.c ---- */

typedef struct Progress Progress;

/* NULL where none is shown; progress_stop accepts that. */
Progress *progress_start(const Trace *trace);
void progress_stop(Progress *progress);

/* ---- resident.c ---- */

/* The last sample up to `time`, or the first; zeros if there is none. */
Resident resident_at(const History *history, double time);
/* Sets the report's `retention`. Call after its warnings are gathered. */
void find_retention(Report *report, const GPtrArray *all_recorded);

/* ---- shortage.c ---- */

/* Fill in the process's `shortage` and `older`. Call while it has its holdings, and once its ending
 * is known. */
void describe_shortage(const Recorded *recorded);
void describe_older(const Recorded *recorded);

/* ---- sites.c ---- */

/* Replaces the `sites` of its `process`. */
void name_sites(const Recorded *recorded, SiteQuery query);

/* ---- suppressed.c ---- */

/* Adds what the suppressed sites hold at the end to the recorded process's `hidden`. It needs those
 * sites.
 */
void tally_suppressed(Recorded *recorded);
/* Makes the report's `suppressed` from all recorded processes. */
void gather_suppressed(Report *report, const GPtrArray *all_recorded,
                       const Suppressions *suppressions);

/* ---- turnover.c ---- */

/* Notes on the heap's findings if that may be all there is to them. */
void doubt_turnover(const Recorded *recorded);

/* ---- unexplained.c ---- */

/* Fills in the finding's mappings, stack, doubt and remedy. */
void describe_unexplained(Finding *finding, const Recorded *recorded);

/* ---- warnings.c ---- */

void warnings_gather(Report *report, const Trace *trace, const GPtrArray *all_recorded);
/* Adds warnings about files that could not be named. Call once all stacks are named. */
void warnings_add_symbols(Report *report);

/* ---- wrappers.c ---- */

/* Tells the recorded process's namer of them. Call once its findings are known. */
void find_wrappers(const Recorded *recorded);
