/* What passes and what is lost, for the terminal. */
#pragma once

#include "report/model/report.h"
#include "report/output/screen.h"

/* A line for each kind that passes, with its largest place. */
void put_kept(Screen *screen, const Report *report, bool with_lost);
/* "52.1 MB loaded at index.py:7", for the largest if it is worth a word; or NULL. */
const char *kept_headline(const Report *report);
/* Each lost stack. The first `in_full` get their frames, and the rest a line. */
void put_lost(Screen *screen, const Report *report, guint in_full);
