/* Says what a report lacks, so that it never looks complete when it is not. */
#pragma once

#include "model/subject.h"

void warnings_gather(Report *report, const Trace *trace, const GPtrArray *subjects);
/* Adds warnings about files that could not be named. Call once all stacks are named. */
void warnings_add_symbols(Report *report);
