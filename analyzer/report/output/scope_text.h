/* Says which work was judged, and what was left out and why. */
#pragma once

#include "report/model/report.h"

/* A few sentences; NULL if nothing was judged. */
const char *scope_text(const Report *report);

/* Both as JSON has them. The second is NULL for none. */
const char *phase_kind_name(PhaseKind kind);
const char *skip_reason_name(SkipReason skip_reason);
/* ", in pid N", where a figure of the main process could be taken for the job's; else "". */
const char *in_main_process(const Report *report);
