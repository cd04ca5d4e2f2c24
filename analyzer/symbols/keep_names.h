/* Stores the names that a trace's stacks and holders need (stored_names.h), once it is recorded. */
#pragma once

#include "base/base.h"

/* The user's own files are what gets rebuilt, so they always have theirs stored. Installed ones do
 * for as long as `seconds` of CPU time last, those with most frames first. */
void keep_names(const GPtrArray *images, double seconds);
