/* From accounts to findings: first within each process, then across workers. */
#pragma once

#include "model/report.h"

/* Sets the process's verdicts, findings and unfreed bytes. */
void findings_in_process(const Report *report, Process *process);
/* Sets the report's findings. */
void findings_merge(Report *report);
/* If `finding` may be just the cache of a growing pool: that pool's largest finding. Else NULL. */
const Finding *finding_in_cache(const Report *report, const Finding *finding);
void finding_free(void *finding);
