/* The report as one web page that needs no network. Its sources are in page/. */
#pragma once

#include "report/model/report.h"

/* `top` bounds the findings; 0 for all that fit. Needs all sites of each process, with their
 * levels. */
GString *html_page(const Report *report, guint top);
