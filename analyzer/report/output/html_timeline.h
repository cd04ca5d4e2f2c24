/* What the page's timeline and flame graph draw: each stack's level over time, in as much detail
 * as there is room for. page/model.js describes the data. */
#pragma once

#include "report/model/report.h"
#include "report/output/html_frames.h"

typedef struct Timeline Timeline;

Timeline *timeline_new(const Report *report);
void timeline_free(Timeline *timeline);

/* Keeps the call tree's `most_nodes` weightiest nodes, and merges each other stack into its nearest
 * kept caller. Processes past the first `most_processes` are summed into one. */
json_t *timeline_json(const Timeline *timeline, FrameTable *frames, guint most_nodes,
                      guint most_processes);
