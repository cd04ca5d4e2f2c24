/* The file of accepted growth. docs/reference.md has its format. */
#pragma once

#include "report/gate/known.h"

/* A baseline is a list of Known leaks. Both fail with one line. */
GPtrArray *baseline_read(const char *path);
void baseline_write(const char *path, const GPtrArray *list);
