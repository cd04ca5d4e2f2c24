/* The file of accepted leaks that a project commits. docs/ci.md describes it. */
#pragma once

#include "gate/known.h"

/* Returns Knowns. Fails, naming the file and line, if it is malformed. */
GPtrArray *baseline_read(const char *path);
void baseline_write(const char *path, const GPtrArray *known);
