/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "report/model/report.h"
#include "report/output/screen.h"
#include "report/verdict/finding.h"

/* ---- diagnosis.c ---- */

/* "Each iteration keeps 1 Logger, 2 dict and 1 str." */
const char *types_sentence(const Finding *finding);
/* Why what no root leads to is not freed. */
const char *loss_sentence(const Finding *finding);
/* "Job.steps → ndarray → Job". */
const char *cycle_text(const Finding *finding);

/* ---- peaks.c ---- */

/* A sentence for the host, one for each device, one for each pool's reserve, and one for handles.
 * Each lists its largest first. They are valid as long as `text` results are. */
GPtrArray *peak_lines(const Report *report);

/* ---- tree.c ---- */

/* Shows the largest `most_lines` nodes; 0 for every node of at least a thousandth. */
void tree_put(Screen *screen, const Report *report, const Usage *usage, guint most_lines);
/* The main process's sites that this needs. */
SiteQuery tree_sites(const Report *report, const Usage *usage, guint most_lines);
