/* The file of accepted growth. docs/reference.md has its format. */
#pragma once

#include "gate/known.h"

typedef struct {
    GPtrArray *leaks; /* Known */
    /* Version 1 could list neither the os domains nor unexplained growth, so it judges neither. */
    bool covers_kernel;
} Baseline;

/* Both fail with one line. */
Baseline baseline_read(const char *path);
void baseline_write(const char *path, const GPtrArray *list);
