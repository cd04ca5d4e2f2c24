/* The report as text: findings first, then the totals, a chart and a call tree. */
#pragma once

#include "report/output/screen.h"

enum { TEXT_DEFAULT_TOP = -1 };

/* `top` is how many findings to show in full; 0 for all. */
void text_report(Screen *screen, const Report *report, int top);
/* The main process's sites that text_report needs. Returns false if it needs none. */
bool text_sites(const Report *report, int top, SiteQuery *query);
/* The title, the findings and the totals alone. */
void text_overview(Screen *screen, const Report *report, int top);
/* One line. */
const char *text_headline(const Report *report);

/* Every stack that lost blocks. */
void text_lost(Screen *screen, const Report *report);
/* The `most` stacks of churn.h. */
void text_churn(Screen *screen, const Report *report, guint most);
