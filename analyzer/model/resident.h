/* Splits resident memory into what seep can account for, and explains it where it is high. */
#pragma once

#include "model/subject.h"

/* The last sample up to `time`, or the first; zeros if there is none. */
Resident resident_at(const History *history, double time);
/* Sets the report's `retention`. Call after its warnings are gathered. */
void find_retention(Report *report, const GPtrArray *subjects);
