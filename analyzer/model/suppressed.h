/* What each suppression hides. Its sites are judged as any others are, and then only summed. */
#pragma once

#include "model/subject.h"

/* Adds what the suppressed sites hold at the end to the subject's `hidden`. It needs those sites.
 */
void tally_suppressed(Subject *subject);
/* Makes the report's `suppressed` from all subjects. */
void gather_suppressed(Report *report, const GPtrArray *subjects, const Suppressions *suppressions);
