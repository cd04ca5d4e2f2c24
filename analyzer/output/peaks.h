/* The peaks of the main process, in words. */
#pragma once

#include "model/report.h"

/* A sentence for the host, one for each device, one for each pool's reserve, and one for handles.
 * Each lists its largest first. They are valid as long as `text` results are. */
GPtrArray *peak_lines(const Report *report);
