/* Groups findings by their cause. docs/method.md gives the rules in words. */
#pragma once

#include "report/model/report.h"

/* Replaces the report's leaks, from its findings. */
void find_leaks(Report *report);
