/* Finds a file's chunks and rings, and steps over whatever is neither. */
#pragma once

#include "trace/image.h"

typedef struct {
    uint64_t start, end;
} Hole;

void blocks_refresh(Image *image);
