/* What the page's timeline and flame graph draw: each stack's level over time, in as much detail
 * as there is room for. page/model.js describes the data. */
#pragma once

#include "model/report.h"
#include "output/html_frames.h"

typedef struct History History;

History *history_new(const Report *report);
void history_free(History *history);

/* Keeps the call tree's `most_nodes` weightiest nodes, and merges each other stack into its nearest
 * kept caller. Processes past the first `most_processes` are summed into one. */
json_t *history_json(const History *history, FrameTable *frames, guint most_nodes,
                     guint most_processes);
