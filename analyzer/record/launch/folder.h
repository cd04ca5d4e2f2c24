/* The folder that a new trace goes to. */
#pragma once

#include <stdbool.h>

/* Makes it, and returns its name; NULL picks an unused one here. Fails if it cannot be written to,
 * or holds a trace that is to be neither added to nor replaced. */
const char *folder_prepare(const char *folder, bool appends, bool replaces);

bool folder_holds_trace(const char *folder);
/* Removes the trace files in a folder, and nothing else. */
void folder_remove_trace(const char *folder);
