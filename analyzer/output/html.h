/* The report as one web page that needs no network. Its sources are in page/. */
#pragma once

#include "model/report.h"

/* `top` bounds the findings; 0 for all that fit. Needs the `all_sites` and `history` options. */
GString *html_page(Report *report, guint top);
