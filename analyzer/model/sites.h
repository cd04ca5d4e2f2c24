/* Names a process's sites for the report, and sums those whose stacks read the same. */
#pragma once

#include "model/subject.h"

/* Replaces the `sites` of the subject's process. */
void name_sites(const Subject *subject, SiteQuery query);
