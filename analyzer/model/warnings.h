/* Says what a report lacks, so that it never looks complete when it is not. */
#pragma once

#include "model/report.h"

void warnings_gather(Report *report);
/* Adds warnings about files that could not be named. Call once the output has named its stacks. */
void warnings_add_symbols(Report *report);
