/* What the outputs say of running out of memory, and of what is older than an attach. */
#pragma once

#include "report/output/screen.h"

#include <jansson.h>

/* One line on the process of report_out_of_memory. */
const char *shortage_headline(const Process *process);
/* The same in full, if there is one; or else a line on failures that were recovered from. */
void put_shortage(Screen *screen, const Report *report);
/* null if no process ran out. */
json_t *json_of_shortage(const Report *report);

/* The first may return NULL. */
const char *older_headline(const Report *report);
void put_older(Screen *screen, const Report *report);
